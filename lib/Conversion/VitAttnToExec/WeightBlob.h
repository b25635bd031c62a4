//===- WeightBlob.h - Constants, evaluated into one block -------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_VITATTNTOEXEC_WEIGHTBLOB_H
#define VITATTN_LIB_CONVERSION_VITATTNTOEXEC_WEIGHTBLOB_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace mlir::vitattn {

/// Collects the weights that kernels read, and evaluates them all at the end,
/// straight into their places.
class WeightBlob {
public:
  /// Reserves room for a tensor that satisfies `isWeight`. Returns its offset
  /// in bytes, and its layout from there.
  std::pair<int64_t, Layout> add(Value weight);
  /// The same for matrices that are stored by columns, and rounded to
  /// `element`.
  std::pair<int64_t, Layout> addTransposed(Value weight, Type element);
  /// The same for packed weights, in a CPU's narrow format.
  std::pair<int64_t, Layout> addNarrowPanels(Value weight, Type element);

  /// Returns the bytes of all the weights, or null if there are none.
  ElementsAttr evaluate() const;

private:
  struct Entry {
    Value weight;
    int64_t offset;
    /// Null unless the weight is converted.
    Type element;
  };

  int64_t reserve(Value weight, int64_t bytes, Type element = nullptr);

  SmallVector<Entry> entries;
  int64_t size = 0;
};

} // namespace mlir::vitattn

#endif // VITATTN_LIB_CONVERSION_VITATTNTOEXEC_WEIGHTBLOB_H
