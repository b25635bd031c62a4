//===- CUDAContext.h - What a model keeps on a GPU --------------*- C++ -*-===//

#ifndef VITATTN_LIB_RUNTIME_CUDACONTEXT_H
#define VITATTN_LIB_RUNTIME_CUDACONTEXT_H

#include "vitattn/Runtime/CUDADevice.h"

/// Returns from the function if a driver call fails.
#define TRY(call)                                                              \
  if (int result = (call))                                                     \
  return mlir::vitattn::cuda::toStatus(result)

namespace mlir::vitattn::cuda {

struct Context {
  Device device;
  Handle module = nullptr, pool = nullptr;
  Handle *kernels = nullptr;
  Address weights = 0;
  /// For a model of fixed sizes, on aligned tensors.
  Address workspace = 0;
  size_t capacity = 0;
};

} // namespace mlir::vitattn::cuda

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// What the compiler generates besides Model.h.
extern const char vitattn_model_ptx[];
/// The compute capabilities that can run it, times ten.
extern const int64_t vitattn_model_lowest_capability,
    vitattn_model_highest_capability;
extern const int64_t vitattn_model_input_count, vitattn_model_kernel_count;
/// For each kernel: its name and a null character, and its shared memory.
extern const char vitattn_model_kernel_names[];
extern const int64_t vitattn_model_shared_bytes[];

int64_t vitattn_model_buffer_bytes(const int64_t *sizes);
int64_t vitattn_model_tensor_bytes(const int64_t *sizes, int64_t index);
/// Calls `vitattn_launch` once for each dispatch, in order.
void vitattn_model_launch(void *const *tensors, const int64_t *sizes,
                          void *buffers, void *weights, void *launcher);

int vitattn_api_workspace_bytes(void *const *tensors, const int64_t *sizes,
                                size_t *bytes);
}
// NOLINTEND(readability-identifier-naming)

#endif // VITATTN_LIB_RUNTIME_CUDACONTEXT_H
