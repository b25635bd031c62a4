//===- MicroKernel.h - The register-tiled product ---------------*- C++ -*-===//
//
// Linears, scores and attention outputs are all sums of this one tile.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNEL_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNEL_H

#include "DotProduct.h"

namespace mlir::vitattn::cpu {

/// Returns `lhs[rows, depth] * panel[depth, :]`, as one strip of rows for each
/// of the panel's first `vectorCount` vectors. The sums stay in registers
/// throughout. `lhs` may have any strides, but its columns must not be split.
///
/// In a narrow format the matrices hold words, which `depth` counts, and the
/// results still lack their scales. The sums start from any `starts`.
///
/// `alongside` emits other work into the loop, for each index of the depth.
SmallVector<Vectors, 4>
multiplyTile(Builder &b, const DotProduct &dot, const Matrix &lhs,
             const Span &rows, const Interval &depth, const Matrix &panel,
             int64_t vectorCount, const Vectors &starts = {},
             function_ref<void(Int)> alongside = nullptr);

/// Fills the first `rowCount` rows of `panel` with the given columns of
/// `source`, one vector after the other, passing each through `adjust`.
void packPanel(Builder &b, const Matrix &source, const Extent &rowCount,
               ArrayRef<Span> columns, const Matrix &panel,
               function_ref<Vec(Vec)> adjust = nullptr);

/// Returns the span of a panel's vector number `index`.
inline Span getPanelVector(Builder &b, int64_t index) {
  return {index * b.getLanes(), b.getLanes(), b.getLanes(), b.getLanes()};
}

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNEL_H
