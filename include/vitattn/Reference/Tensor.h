//===- Tensor.h - Tensors in float64 ----------------------------*- C++ -*-===//

#ifndef VITATTN_REFERENCE_TENSOR_H
#define VITATTN_REFERENCE_TENSOR_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace mlir::vitattn::reference {

/// A row-major tensor. Booleans are 0 and 1.
struct Tensor {
  Tensor() = default;
  /// A tensor of zeros.
  explicit Tensor(ArrayRef<int64_t> shape);

  /// Returns the tensor of `newShape` whose element at an index is this one's
  /// at `offset` plus the dot product of the index and `strides`.
  Tensor gather(ArrayRef<int64_t> newShape, ArrayRef<int64_t> strides,
                int64_t offset = 0) const;
  Tensor transpose(ArrayRef<int64_t> permutation) const;
  Tensor broadcast(ArrayRef<int64_t> newShape) const;

  SmallVector<int64_t> shape;
  std::vector<double> values;
};

/// Returns the L2 norm of the difference over that of `expected`. It is
/// infinite unless both have their NaNs and infinities in the same places.
double getRelativeError(const Tensor &actual, const Tensor &expected);

} // namespace mlir::vitattn::reference

#endif // VITATTN_REFERENCE_TENSOR_H
