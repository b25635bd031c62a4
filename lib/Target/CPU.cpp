//===- CPU.cpp - What the compiler knows about a CPU ----------------------===//

#include "vitattn/Target/CPU.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::vitattn;

using FeatureSet = llvm::StringMap<bool>;

static FailureOr<FeatureSet> getX86Features(StringRef name, Location loc) {
  if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) == llvm::X86::CK_None)
    return emitError(loc) << "unknown CPU '" << name << "'; use native, "
                          << "x86-64-v3 (AVX2), x86-64-v4 (AVX-512), or an "
                          << "x86-64 name that clang's -march takes"
                          << (llvm::AArch64::parseCpu(name)
                                  ? ", or add --triple=aarch64-linux-gnu"
                                  : "");
  FeatureSet has;
  SmallVector<StringRef> listed;
  llvm::X86::getFeaturesForCPU(name, listed);
  for (StringRef feature : listed) {
    has[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, has);
  }
  return has;
}

static FailureOr<FeatureSet> getAArch64Features(StringRef name, Location loc) {
  std::optional<llvm::AArch64::CpuInfo> info = llvm::AArch64::parseCpu(name);
  if (!info)
    return emitError(loc) << "unknown AArch64 CPU '" << name << "'; use "
                          << "generic (ARMv8-A), neoverse-n1, neoverse-v2, or "
                          << "another name that clang's -mcpu takes";
  llvm::AArch64::ExtensionSet extensions;
  extensions.addCPUDefaults(*info);
  std::vector<StringRef> listed;
  extensions.toLLVMFeatureList(listed);
  FeatureSet has;
  for (StringRef feature : listed)
    if (feature.consume_front("+"))
      has[feature] = true;
  return has;
}

FailureOr<CPU> CPU::get(StringRef name, Location loc) {
  auto [prefix, rest] = name.split(':');
  if (prefix == Architecture::aarch64.name && !rest.empty())
    return get(Architecture::aarch64, rest, loc);
  return get(Architecture::x86, name, loc);
}

FailureOr<CPU> CPU::get(const Architecture &architecture, StringRef name,
                        Location loc) {
  bool isNative = name == "native" && architecture.isHost();
  FailureOr<FeatureSet> has = isNative ? llvm::sys::getHostCPUFeatures()
                              : &architecture == &Architecture::x86
                                  ? getX86Features(name, loc)
                                  : getAArch64Features(name, loc);
  if (failed(has))
    return failure();

  CPU cpu;
  cpu.architecture = &architecture;
  cpu.option = architecture.isHost() ? name.str()
                                     : (architecture.name + ":" + name).str();
  cpu.name = isNative ? llvm::sys::getHostCPUName() : name;
  SmallVector<std::string> enabled;
  for (auto [bit, feature] : llvm::enumerate(architecture.features)) {
    if (has->lookup(feature)) {
      enabled.push_back(("+" + feature).str());
      cpu.featureMask |= uint64_t(1) << bit;
    }
  }
  cpu.features = llvm::join(enabled, ",");

  if (cpu.has("avx512vl")) {
    cpu.lanes = 16;
    cpu.registers = 32;
    cpu.l2Bytes = 1 << 20;
  } else if (cpu.has("avx")) {
    cpu.lanes = 8;
  } else if (cpu.has("neon")) {
    cpu.registers = 32;
  }
  if (isNative) {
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

bool CPU::convertsHalves() const { return has("f16c") || has("neon"); }

// A tile of r rows and v vectors does r * v multiply-adds for r + v loads, and
// takes r * v + v + 1 registers. An eighth of the registers across, 6 x 2 of 16
// and 6 x 4 of 32, nearly fills them at close to the best ratio.
int64_t CPU::getTileColumns(int64_t columns) const {
  return std::min(registers / 8, llvm::divideCeilSigned(columns, lanes)) *
         lanes;
}

int64_t CPU::getTileRows(int64_t tileColumns, bool isPaired) const {
  // Each row also takes a general register for its address.
  constexpr int64_t kMaxRows = 8;
  int64_t vectors = tileColumns / lanes;
  // Paired products hold two rows of the panel, two words and two sums of them.
  int64_t operands = isPaired ? 2 * vectors + 4 : vectors + 2;
  return std::clamp<int64_t>((registers - operands) / vectors, 1, kMaxRows);
}
