//===- Architecture.cpp - The families of CPUs ----------------------------===//

#include "vitattn/Target/Architecture.h"

#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr StringLiteral kX86Features[] = {
#define X86_FEATURE(name, ...) name,
#include "vitattn/Runtime/CPUFeatures.def"
};

static constexpr StringLiteral kAArch64Features[] = {
#define AARCH64_FEATURE(name, ...) name,
#include "vitattn/Runtime/CPUFeatures.def"
};

constinit const Architecture Architecture::x86 = {
    .name = "x86_64",
    .triple = "x86_64-unknown-linux-gnu",
    .baselineCPU = "x86-64",
    .defaultCPU = "native",
    .linker = "cc",
    .features = kX86Features,
    .getRuntime = runtime::getX86Bitcode};

constinit const Architecture Architecture::aarch64 = {
    .name = "aarch64",
    .triple = "aarch64-unknown-linux-gnu",
    .baselineCPU = "generic",
    .defaultCPU = "generic",
    .linker = "aarch64-linux-gnu-gcc",
    .features = kAArch64Features,
    .getRuntime = runtime::getAArch64Bitcode};

const Architecture *Architecture::find(StringRef triple) {
  if (triple.empty())
    return &x86;
  llvm::Triple parsed(llvm::Triple::normalize(triple));
  bool isLinux = parsed.isOSLinux() &&
                 llvm::is_contained({"", "gnu"}, parsed.getEnvironmentName());
  if (triple.contains('-') && !isLinux)
    return nullptr;
  for (const Architecture *candidate : {&x86, &aarch64})
    if (llvm::Triple known(candidate->triple);
        parsed.getArch() == known.getArch() &&
        parsed.getSubArch() == known.getSubArch())
      return candidate;
  return nullptr;
}
