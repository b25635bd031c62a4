//===- Tensor.cpp - Tensors in float64 ------------------------------------===//

#include "vitattn/Reference/Tensor.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::reference;

Tensor::Tensor(ArrayRef<int64_t> shape)
    : shape(shape), values(llvm::product_of(shape)) {}

Tensor Tensor::gather(ArrayRef<int64_t> newShape, ArrayRef<int64_t> strides,
                      int64_t offset) const {
  Tensor result(newShape);
  SmallVector<int64_t> index(newShape.size());
  for (double &value : result.values) {
    value = values[offset];
    for (size_t axis = index.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < newShape[axis])
        break;
      offset -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

Tensor Tensor::transpose(ArrayRef<int64_t> permutation) const {
  return gather(applyPermutation(shape, permutation),
                applyPermutation(computeStrides(shape), permutation));
}

Tensor Tensor::broadcast(ArrayRef<int64_t> newShape) const {
  SmallVector<int64_t> strides(newShape.size() - shape.size(), 0);
  for (auto [size, stride] : llvm::zip_equal(shape, computeStrides(shape)))
    strides.push_back(size == 1 ? 0 : stride);
  return gather(newShape, strides);
}

double reference::getRelativeError(const Tensor &actual,
                                   const Tensor &expected) {
  if (actual.shape != expected.shape)
    return INFINITY;
  double difference = 0, norm = 0;
  for (auto [got, wanted] : llvm::zip_equal(actual.values, expected.values)) {
    if (std::isfinite(got) && std::isfinite(wanted)) {
      difference += (got - wanted) * (got - wanted);
      norm += wanted * wanted;
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      return INFINITY;
    }
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}
