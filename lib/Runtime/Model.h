//===- Model.h - What the compiler generates for the runtime ----*- C++ -*-===//

#ifndef VITATTN_LIB_RUNTIME_MODEL_H
#define VITATTN_LIB_RUNTIME_MODEL_H

#include "vitattn/Runtime/Interface.h"
#include "vitattn/Runtime/WeightFile.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// The number of inputs and outputs, and of run-time sizes.
extern const int64_t vitattn_model_tensor_count;
extern const int64_t vitattn_model_size_count;
/// The instruction sets that the kernels use, by position in CPUFeatures.def.
extern const uint64_t vitattn_model_features;

/// The weights, or else the header and the usual name of their file.
extern const char vitattn_model_weights[];
extern const mlir::vitattn::runtime::WeightFileHeader vitattn_model_file_header;
extern const char vitattn_model_file_name[];

/// Returns the element count of all tensors together. The other functions may
/// only be called for sizes that keep it well within 64 bits.
double vitattn_model_elements(const int64_t *sizes);
int64_t vitattn_model_workspace_bytes(const int64_t *sizes, int64_t workers);
/// Calls `parallelFor` once for each dispatch, in order.
void vitattn_model_run(void *const *tensors, const int64_t *sizes,
                       void *workspace, const void *weights,
                       mlir::vitattn::runtime::ParallelFor parallelFor,
                       void *pool);
}
// NOLINTEND(readability-identifier-naming)

#endif // VITATTN_LIB_RUNTIME_MODEL_H
