//===- Progression.h - Indices that rise evenly -----------------*- C++ -*-===//
//
// PyTorch exports `as_strided`, and an assignment to a slice, as a Gather or a
// ScatterND with indices made from ranges. One of the ranges runs over the
// batch, so the indices have no value at compile time, but they do have a
// formula. That makes them a view, or a concatenation.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_IMPORT_PROGRESSION_H
#define VITATTN_LIB_IMPORT_PROGRESSION_H

#include "FoldingBuilder.h"

namespace mlir::vitattn::importer {

/// A tensor whose element at an index is `first` plus the dot product of the
/// index and `strides`. None of these is negative, and an axis of size 1 has
/// stride 0.
struct Progression {
  int64_t first = 0;
  SmallVector<int64_t> strides;

  /// Returns the layout whose positions are the elements.
  Layout getLayout(ArrayRef<Extent> shape) const;
};

/// Returns the formula of an integer tensor, if it has one.
std::optional<Progression> findProgression(FoldingBuilder &b, Value indices);

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_PROGRESSION_H
