//===- Model.h - What the compiler generates for the runtime ----*- C++ -*-===//

#ifndef VITATTN_LIB_RUNTIME_MODEL_H
#define VITATTN_LIB_RUNTIME_MODEL_H

#include "vitattn/Runtime/Status.h"
#include "vitattn/Runtime/WeightFile.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// The number of inputs and outputs, and of run-time sizes.
extern const int64_t vitattn_model_tensor_count;
extern const int64_t vitattn_model_size_count;

/// The weights, or else the header and the usual name of their file.
extern const char vitattn_model_weights[];
extern const uint64_t vitattn_model_weight_bytes;
extern const mlir::vitattn::runtime::WeightFileHeader vitattn_model_file_header;
extern const char vitattn_model_file_name[];

/// Returns the element count of all tensors together. The other functions may
/// only be called for sizes that keep it well within 64 bits.
double vitattn_model_elements(const int64_t *sizes);
}
// NOLINTEND(readability-identifier-naming)

// The checks that every target's runtime makes against these.
namespace mlir::vitattn::runtime {

int checkSizes(const int64_t *sizes);
/// Returns false if the array or any of its pointers is null.
bool areTensors(void *const *tensors);

/// Returns 0 if the object holds the weights.
size_t getWeightFileBytes();
const void *skipHeader(const void *file);
int checkWeightFile(const void *file, size_t bytes);
/// Reads and checks the file. The caller frees `file`, whatever the status.
int readWeightFile(const char *path, void *&file);

const char *getCommonStatusText(int status);

} // namespace mlir::vitattn::runtime

#endif // VITATTN_LIB_RUNTIME_MODEL_H
