//===- Bitcode.cpp - The runtime, ready to link into a model --------------===//

#include "vitattn/Runtime/Bitcode.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "vitattnBitcodeBegin: .incbin \"runtime.bc\"\n"
        "vitattnBitcodeEnd:\n"
        ".popsection");

extern "C" const char vitattnBitcodeBegin[], vitattnBitcodeEnd[];

std::string_view mlir::vitattn::runtime::getBitcode() {
  return {vitattnBitcodeBegin, vitattnBitcodeEnd};
}
