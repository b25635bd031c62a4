//===- Bitcode.cpp - The runtime, ready to link into a model --------------===//

#include "vitattn/Runtime/Bitcode.h"

using namespace mlir::vitattn;

/// Defines `name##Begin` and `name##End` around the contents of `file`.
#define EMBED(name, file)                                                      \
  __asm__(".pushsection .rodata\n"                                             \
          ".balign 8\n" #name "Begin: .incbin \"" file "\"\n" #name "End:\n"   \
          ".popsection");                                                      \
  extern "C" const char name##Begin[], name##End[]

EMBED(vitattnX86CPU, "x86_64-cpu.bc");
EMBED(vitattnX86CUDA, "x86_64-cuda.bc");
EMBED(vitattnAArch64CPU, "aarch64-cpu.bc");
EMBED(vitattnAArch64CUDA, "aarch64-cuda.bc");

runtime::Bitcode runtime::getX86Bitcode() {
  return {{vitattnX86CPUBegin, vitattnX86CPUEnd},
          {vitattnX86CUDABegin, vitattnX86CUDAEnd}};
}

runtime::Bitcode runtime::getAArch64Bitcode() {
  return {{vitattnAArch64CPUBegin, vitattnAArch64CPUEnd},
          {vitattnAArch64CUDABegin, vitattnAArch64CUDAEnd}};
}
