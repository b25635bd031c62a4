//===- CPUFeatures.h - What the running CPU can do --------------*- C++ -*-===//

#ifndef VITATTN_LIB_RUNTIME_CPUFEATURES_H
#define VITATTN_LIB_RUNTIME_CPUFEATURES_H

#include <cstdint>

namespace mlir::vitattn::runtime {

/// Returns the usable instruction sets, as bits in the order of
/// CPUFeatures.def.
uint64_t detectCPUFeatures();

/// Returns null unless `status` stands for a missing instruction set.
const char *getMissingFeatureText(int status);

} // namespace mlir::vitattn::runtime

#endif // VITATTN_LIB_RUNTIME_CPUFEATURES_H
