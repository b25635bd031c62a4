//===- Status.h - What the C interface returns ------------------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_STATUS_H
#define VITATTN_RUNTIME_STATUS_H

namespace mlir::vitattn::runtime {

enum Status : int { // NOLINT(performance-enum-size): C returns an int.
  Success,
  NullPointer,
  BadSize,
  BadThreadCount,
  OutOfMemory,
  CannotStartThread,
  BadPlan,
  CannotReadWeights,
  WrongWeights,
  DamagedWeights,
  NoDriver,
  NoDevice,
  WrongGPU,
  SmallWorkspace,
  /// Plus the feature's position in CPUFeatures.def.
  MissingCPUFeature = 100,
  /// Plus the CUDA driver's `CUresult`.
  DriverError = 1000,
};

inline constexpr int kMaxSizes = 8;

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_STATUS_H
