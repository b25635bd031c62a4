//===- CPUList.h - The CPUs that a model is compiled for --------*- C++ -*-===//

#ifndef VITATTN_DRIVER_CPULIST_H
#define VITATTN_DRIVER_CPULIST_H

#include "vitattn/Target/CPU.h"

namespace mlir::vitattn {

/// Returns the architecture of `--triple`, or reports at `loc` why this build
/// cannot compile for it and returns null.
const Architecture *getArchitecture(StringRef triple, Location loc);

/// Describes the CPUs in `names`, which commas separate, from the most capable
/// to the least. Of those with equal instruction sets, only the first remains,
/// since no other could be chosen.
FailureOr<SmallVector<CPU, 1>> getCPUList(const Architecture &architecture,
                                          StringRef names, Location loc);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_CPULIST_H
