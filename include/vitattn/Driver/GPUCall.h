//===- GPUCall.h - A call whose tensors are on a GPU ------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_GPUCALL_H
#define VITATTN_DRIVER_GPUCALL_H

#include "vitattn/Driver/Executable.h"
#include "vitattn/Runtime/CUDADevice.h"

namespace mlir::vitattn {

/// Loads the emulator at `path`. From then on it is the library that any model
/// in this process finds as the CUDA driver.
LogicalResult loadEmulator(const std::string &path, Location loc);

/// Moves a call's tensors to the first GPU and back. Each step returns a status
/// of the C interface.
class GPUCall {
public:
  GPUCall(const Executable &model, const Arguments &arguments)
      : model(model), arguments(arguments) {}
  GPUCall(const GPUCall &) = delete;
  ~GPUCall();

  int upload();
  /// Runs the model, and waits for it.
  int run(runtime::Context *context) const;
  int download() const;

private:
  const Executable &model;
  const Arguments &arguments;
  cuda::Device device;
  SmallVector<void *> tensors;
};

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_GPUCALL_H
