//===- VectorMath.h - Scalar functions on vectors ---------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_VECTORMATH_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_VECTORMATH_H

#include "Matrix.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::vitattn::cpu {

/// Returns the first `count` lanes of `vector`, and `fill` in the others.
Vec keepLanes(Vec vector, Int count, float fill);

Bool holdsInAnyLane(Vec condition);

/// Exchanges the lanes that are `distance`, a power of two, apart.
Vec swapLanes(Vec vector, int64_t distance);

/// The Hadamard transform across a power of two of vectors, lane by lane.
void rotateVectors(MutableArrayRef<Vec> vectors);

/// Combines the lanes of `vector`, and returns the result in every lane.
Vec reduceLanes(Vec vector, function_ref<Vec(Vec, Vec)> combine);
inline Vec getLargestLane(Vec vector) {
  return reduceLanes(vector, [](Vec lhs, Vec rhs) { return max(lhs, rhs); });
}

/// Applies a kernel's body to a strip of rows. Its arguments are `leading`,
/// unless that is empty, and then the same elements of each of `operands`.
Vectors applyBody(Builder &b, Region &body, const Vectors &leading,
                  ArrayRef<Matrix> operands, const Span &rows,
                  const Span &columns, bool isRough = false);

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_VECTORMATH_H
