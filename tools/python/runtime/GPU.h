//===- GPU.h - Memory for outputs on a GPU ----------------------*- C++ -*-===//

#ifndef VITATTN_PYTHON_GPU_H
#define VITATTN_PYTHON_GPU_H

#include "vitattn/Runtime/CUDADriver.h"

namespace mlir::vitattn::python {

/// Holds a device's primary context, which the arrays on it need even after
/// their model has gone. Methods return a status of the C interface.
class GPU {
public:
  GPU() = default;
  GPU(const GPU &) = delete;
  ~GPU() {
    if (primary)
      driver.releaseContext(device);
  }

  int open(int ordinal) {
    if (!driver.load())
      return runtime::NoDriver;
    int result = driver.init(0);
    if (result == 0)
      result = driver.getDevice(&device, ordinal);
    if (result == 0)
      result = driver.retainContext(&primary, device);
    return cuda::toStatus(result);
  }

  int allocate(cuda::Address &address, size_t bytes) const {
    return inContext([&] { return driver.allocate(&address, bytes); });
  }
  int free(cuda::Address address) const {
    return inContext([&] { return driver.free(address); });
  }
  /// Waits for the default stream.
  int synchronize() const {
    return inContext([&] { return driver.synchronize(nullptr); });
  }

private:
  template <typename Action>
  int inContext(Action action) const {
    if (int result = driver.pushContext(primary))
      return cuda::toStatus(result);
    int result = action();
    cuda::Handle popped = nullptr;
    driver.popContext(&popped);
    return cuda::toStatus(result);
  }

  cuda::Driver driver;
  int device = 0;
  cuda::Handle primary = nullptr;
};

} // namespace mlir::vitattn::python

#endif // VITATTN_PYTHON_GPU_H
