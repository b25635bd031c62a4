//===- CPU.cpp - What the compiler knows about a CPU ----------------------===//

#include "vitattn/Target/CPU.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::vitattn;

static constexpr StringLiteral kFeatureNames[] = {
#define CPU_FEATURE(name, leaf, reg, bit, xcr0) name,
#include "vitattn/Runtime/CPUFeatures.def"
};

FailureOr<CPU> CPU::get(StringRef name, Location loc) {
  CPU cpu;
  llvm::StringMap<bool> has;
  if (name == "native") {
    cpu.name = llvm::sys::getHostCPUName();
    has = llvm::sys::getHostCPUFeatures();
  } else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) !=
             llvm::X86::CK_None) {
    cpu.name = name;
    SmallVector<StringRef> listed;
    llvm::X86::getFeaturesForCPU(name, listed);
    for (StringRef feature : listed) {
      has[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, has);
    }
  } else {
    return emitError(loc) << "unknown CPU '" << name << "'; use native, "
                          << "x86-64-v3 (AVX2), x86-64-v4 (AVX-512), or an "
                          << "x86-64 name that clang's -march takes";
  }

  SmallVector<std::string> enabled;
  for (auto [bit, feature] : llvm::enumerate(kFeatureNames)) {
    if (has.lookup(feature)) {
      enabled.push_back(("+" + feature).str());
      cpu.featureMask |= uint64_t(1) << bit;
    }
  }
  cpu.features = llvm::join(enabled, ",");

  if (has.lookup("avx512vl")) {
    cpu.lanes = 16;
    cpu.registers = 32;
    cpu.l2Bytes = 1 << 20;
  } else if (has.lookup("avx")) {
    cpu.lanes = 8;
  }
  if (name == "native") {
    // Virtual machines may report no caches at all.
    cpu.l1Bytes = std::max(cpu.l1Bytes, sysconf(_SC_LEVEL1_DCACHE_SIZE));
    if (int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE); reported > 0)
      cpu.l2Bytes = reported;
  }
  return cpu;
}

bool CPU::has(StringRef feature) const {
  return llvm::is_contained(llvm::split(features, ','), ("+" + feature).str());
}

// A tile of r rows and v vectors does r * v multiply-adds for r + v loads, and
// takes r * v + v + 1 registers. An eighth of the registers across, 6 x 2 of 16
// and 6 x 4 of 32, nearly fills them at close to the best ratio.
int64_t CPU::getTileColumns(int64_t columns) const {
  return std::min(registers / 8, llvm::divideCeilSigned(columns, lanes)) *
         lanes;
}

int64_t CPU::getTileRows(int64_t tileColumns) const {
  // Each row also takes a general register for its address.
  constexpr int64_t kMaxRows = 8;
  int64_t vectors = tileColumns / lanes;
  return std::clamp<int64_t>((registers - 2) / vectors - 1, 1, kMaxRows);
}
