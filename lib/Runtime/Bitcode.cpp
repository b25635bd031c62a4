//===- Bitcode.cpp - The runtime, ready to link into a model --------------===//

#include "vitattn/Runtime/Bitcode.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "vitattnCPUBegin: .incbin \"cpu.bc\"\n"
        "vitattnCPUEnd:\n"
        ".balign 8\n"
        "vitattnCUDABegin: .incbin \"cuda.bc\"\n"
        "vitattnCUDAEnd:\n"
        ".popsection");

extern "C" const char vitattnCPUBegin[], vitattnCPUEnd[], vitattnCUDABegin[],
    vitattnCUDAEnd[];

std::string_view mlir::vitattn::runtime::getCPUBitcode() {
  return {vitattnCPUBegin, vitattnCPUEnd};
}

std::string_view mlir::vitattn::runtime::getCUDABitcode() {
  return {vitattnCUDABegin, vitattnCUDAEnd};
}
