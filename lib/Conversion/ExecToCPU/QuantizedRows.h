//===- QuantizedRows.h - The left factor in a format ------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZEDROWS_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZEDROWS_H

#include "Quantization.h"

namespace mlir::vitattn::cpu {

/// The rows of a left factor, as `RowLayout` has them.
class QuantizedRows {
public:
  QuantizedRows(Pointer base, const RowLayout &layout, Int rowCount);

  Matrix getWords(Int term = 0) const {
    return words.from(0, term * secondTerms);
  }
  Vec loadScale(Int row, Int block, Int term = 0) const {
    return getScale(row, block, term).loadSplat();
  }
  /// Returns what each row's sums start from, or nothing if that is 0.
  Vectors loadStarts(const Span &rows, Int block, Int term) const;
  /// Returns 2 if any of the rows has a second term in `block`, and
  /// otherwise 1. The others' second scales are 0.
  Int countTerms(const Span &rows, Int block) const;

  /// Loads the vector of a row.
  using Source = function_ref<Vec(Int row, const Span &columns)>;
  /// Converts some rows of `source`, in a `range` of whole blocks. A rotation
  /// needs `scratch`.
  void fill(Source source, const Span &rows, const Interval &range,
            Pointer scratch) const;
  /// Returns the floats of that.
  static int64_t getScratchSize(const RowLayout &layout, int64_t rowCount);

private:
  class BlockWriter;

  Pointer getScale(Int row, Int block, Int term) const {
    return words.at(row,
                    layout.firstScale + block * layout.wordsPerScale + term);
  }
  Pointer getStart(Int row, Int block, Int term) const {
    return getScale(row, block, term) + 2;
  }

  emitter::Builder &b;
  RowLayout layout;
  Int secondTerms;
  Matrix words;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZEDROWS_H
