//===- CUDADevice.h - A GPU's primary context -------------------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_CUDADEVICE_H
#define VITATTN_RUNTIME_CUDADEVICE_H

#include "vitattn/Runtime/CUDADriver.h"

namespace mlir::vitattn::cuda {

/// Holds a GPU's primary context, which the CUDA runtime library uses too.
/// Methods return a status of the C interface.
class Device {
public:
  Device() = default;
  Device(const Device &) = delete;
  ~Device() {
    if (isOpen())
      driver.releaseContext(id);
  }

  int open(int ordinal) {
    if (!driver.load())
      return runtime::NoDriver;
    int result = driver.init(0);
    if (result == 0)
      result = driver.getDevice(&id, ordinal);
    if (result == 0)
      result = driver.retainContext(&primary, id);
    return toStatus(result);
  }
  bool isOpen() const { return primary; }

  /// Runs `action` with the context current, and then restores the caller's. In
  /// the usual capture mode, to allocate or free would fail while any thread
  /// captures a graph, and would spoil that graph.
  template <typename Action>
  int run(Action action) const {
    if (int pushed = driver.pushContext(primary))
      return toStatus(pushed);
    int mode = kRelaxedCapture;
    int relaxed = driver.exchangeCaptureMode(&mode);
    int status = action();
    int restored = relaxed == 0 ? driver.exchangeCaptureMode(&mode) : relaxed;
    Handle previous = nullptr;
    int popped = driver.popContext(&previous);
    return status ? status : toStatus(restored ? restored : popped);
  }
  /// The same for one function of the driver.
  template <typename Function, typename... Arguments>
  int call(Function Driver::*function, Arguments... arguments) const {
    return run([&] { return toStatus((driver.*function)(arguments...)); });
  }

  Driver driver;
  int id = 0;

private:
  Handle primary = nullptr;
};

} // namespace mlir::vitattn::cuda

#endif // VITATTN_RUNTIME_CUDADEVICE_H
