//===- CPUList.cpp - The CPUs that a model is compiled for ----------------===//

#include "vitattn/Driver/CPUList.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

#include <bit>

using namespace mlir;
using namespace mlir::vitattn;

const Architecture *vitattn::getArchitecture(StringRef triple, Location loc) {
  const Architecture *architecture = Architecture::find(triple);
  if (!architecture)
    emitError(loc) << "unsupported triple '" << triple << "'; use "
                   << "--triple=x86_64-linux-gnu or aarch64-linux-gnu";
  else if (architecture->getRuntime().cpu.empty())
    emitError(loc) << "this vitattn was built without the C and C++ headers or "
                   << "LLVM's back end for " << architecture->name
                   << "; install them (on Debian, libstdc++-12-dev-arm64-cross)"
                   << ", then run cmake and build again";
  else
    return architecture;
  return nullptr;
}

FailureOr<SmallVector<CPU, 1>>
vitattn::getCPUList(const Architecture &architecture, StringRef names,
                    Location loc) {
  SmallVector<CPU, 1> cpus;
  SmallVector<StringRef> listed;
  names.split(listed, ',');
  for (StringRef name : listed) {
    FailureOr<CPU> cpu = CPU::get(architecture, name.trim(), loc);
    if (failed(cpu))
      return failure();
    if (llvm::none_of(cpus, [&](const CPU &earlier) {
          return earlier.featureMask == cpu->featureMask;
        }))
      cpus.push_back(*cpu);
  }
  auto getRank = [](const CPU &cpu) {
    return std::pair(cpu.lanes, std::popcount(cpu.featureMask));
  };
  llvm::stable_sort(cpus, [&](const CPU &lhs, const CPU &rhs) {
    return getRank(lhs) > getRank(rhs);
  });
  return cpus;
}
