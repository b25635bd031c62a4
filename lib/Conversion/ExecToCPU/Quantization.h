//===- Quantization.h - From f32 to words of a format -----------*- C++ -*-===//
//
// Words lie in memory beside scales, so both are addressed and moved as f32.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZATION_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZATION_H

#include "Matrix.h"

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

namespace mlir::vitattn::cpu {

/// The rows of a left factor, as `RowLayout` has them.
class QuantizedRows {
public:
  /// With a `rowCount`, there is room for second terms after that many rows.
  QuantizedRows(Pointer base, const RowLayout &layout, Int rowCount = 0);

  Matrix getWords(Int term = 0) const {
    return words.from(0, term * secondTerms);
  }
  Vec loadScale(Int row, Int block, Int term = 0) const {
    return getScale(row, block, term).loadSplat();
  }
  /// Returns 2 if any of the rows has a second term in `block`, and
  /// otherwise 1. The others' second scales are 0.
  Int countTerms(const Span &rows, Int block) const;

  /// Converts some rows of `source` into as many of these, in a `range` of
  /// whole blocks.
  void fill(const Matrix &source, const Span &rows, const Span &own,
            const Interval &range) const;

private:
  Pointer getScale(Int row, Int block, Int term) const {
    return words.at(row, layout.firstScale + block * 2 + term);
  }

  emitter::Builder &b;
  RowLayout layout;
  Int secondTerms;
  Matrix words;
};

/// How the values of a block become integers, in each lane.
struct Scaling {
  /// From the largest magnitude, and a bound on the L2 norm, which may be
  /// infinite.
  static Scaling get(FormatAttr format, Vec largest, Vec norm);

  /// A value times `factor` is an entry, and an entry times `scale` the value.
  Vec factor, scale;
};

/// Converts one block of rows of an f32 panel's first vectors to the first rows
/// of words in `to`, which may be the block itself. Returns each vector's
/// scales, or nothing for bf16.
Vectors quantizeColumns(emitter::Builder &b, FormatAttr format,
                        const Matrix &from, const Interval &rows,
                        int64_t vectorCount, const Matrix &to);

/// The last step of that. `getEntries` takes a vector, its row and its number.
void packColumns(emitter::Builder &b, FormatAttr format, const Matrix &from,
                 const Interval &rows, int64_t vectorCount, const Matrix &to,
                 function_ref<Vec(Vec, Int, int64_t)> getEntries);

/// Returns entries in the low bits of 32-bit integers. `factor` is a scaling's,
/// and is ignored for bf16.
Vec toEntries(FormatAttr format, Vec values, Vec factor);

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZATION_H
