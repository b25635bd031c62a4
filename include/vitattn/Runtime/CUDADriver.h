//===- CUDADriver.h - The part of the CUDA driver in use --------*- C++ -*-===//
//
// Declared here so that neither vitattn nor its users need the CUDA toolkit.
// Where there is one, a test compares these declarations with cuda.h.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_RUNTIME_CUDADRIVER_H
#define VITATTN_RUNTIME_CUDADRIVER_H

#include "vitattn/Runtime/Status.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <dlfcn.h>

namespace mlir::vitattn::cuda {

/// A context, module, function, pool or stream.
using Handle = void *;
/// An address in device memory.
using Address = unsigned long long;

inline Address toAddress(const void *pointer) {
  return std::bit_cast<Address>(pointer);
}
inline void *toPointer(Address address) {
  return std::bit_cast<void *>(address);
}

// Values of the driver's enumerations.
inline constexpr int kErrorOutOfMemory = 2;
inline constexpr int kErrorStubLibrary = 34;
inline constexpr int kErrorNoDevice = 100;
inline constexpr int kErrorInvalidDevice = 101;
inline constexpr int kErrorJITNotFound = 221;
inline constexpr int kErrorUnsupportedPTXVersion = 222;
inline constexpr int kErrorJITDisabled = 223;
inline constexpr int kErrorIllegalAddress = 700;
inline constexpr int kErrorNotSupported = 801;
inline constexpr int kErrorDriverMismatch = 803;
inline constexpr int kErrorCompatNotSupported = 804;
inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;
inline constexpr int kMemoryPoolsSupported = 115;
inline constexpr int kRelaxedCapture = 2;
inline constexpr int kMaxDynamicSharedBytes = 8;
inline constexpr int kPoolReleaseThreshold = 4;
inline constexpr int kTensorMapUInt16 = 1;
inline constexpr int kTensorMapUInt32 = 2;
inline constexpr int kTensorMapPromote128 = 2;

/// The room for a kernel's parameters, before PTX 8.1.
inline constexpr int64_t kMaxParameterBytes = 4096;

/// Returns the C interface's status for a `CUresult`.
inline int toStatus(int result) {
  using enum runtime::Status;
  switch (result) {
  case 0:
    return Success;
  case kErrorOutOfMemory:
    return OutOfMemory;
  case kErrorStubLibrary:
  case kErrorUnsupportedPTXVersion:
    return NoDriver;
  case kErrorNoDevice:
  case kErrorInvalidDevice:
    return NoDevice;
  default:
    return DriverError + result;
  }
}

/// `CUmemPoolProps`, for pinned memory on a device.
struct PoolProperties {
  int allocationType = 1;
  int handleTypes = 0;
  int locationType = 1;
  int device = 0;
  uint64_t reserved[9] = {};
};

/// Tells the tensor memory accelerator how a tensor lies in memory.
struct alignas(128) TensorMap {
  uint64_t opaque[16];
};

struct Driver {
  /// Returns false if there is no driver, or it is older than CUDA 12. The
  /// library stays loaded, since other code in the process may share it.
  bool load() {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    bool isComplete = library;
#define CUDA_FUNCTION(member, symbol, ...)                                     \
  if (isComplete)                                                              \
    (member) = reinterpret_cast<decltype(member)>(dlsym(library, #symbol));    \
  isComplete = isComplete && (member);
#include "vitattn/Runtime/CUDADriver.def"
    return isComplete;
  }

#define CUDA_FUNCTION(member, symbol, ...) int (*member)(__VA_ARGS__) = nullptr;
#include "vitattn/Runtime/CUDADriver.def"
};

} // namespace mlir::vitattn::cuda

#endif // VITATTN_RUNTIME_CUDADRIVER_H
