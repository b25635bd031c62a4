//===- Matrix.h - Vector access through any layout --------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_MATRIX_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_MATRIX_H

#include "vitattn/Conversion/Emitter/Builder.h"

namespace mlir::vitattn::cpu {

using namespace emitter;
using emitter::Builder;

/// One vector for each row of a span.
using Vectors = SmallVector<Vec, 8>;

/// A matrix in memory, read and written in vectors that run along its rows.
/// Every layout works, by the best means that it allows: whole vectors, shorter
/// runs, transposes in registers, or single elements. No access touches memory
/// outside the given spans.
class Matrix {
public:
  /// Entry `batch` of a kernel operand that holds elements of type `element`.
  Matrix(Builder &b, Value buffer, Type element, const Layout &layout,
         Int batch);
  /// Rows of `width` elements, one after the other.
  Matrix(Pointer base, int64_t width);

  Matrix transposed() const;
  /// Returns the matrix that starts at an element. Along a split dimension it
  /// is valid only from 0, or for its first index.
  Matrix from(Int row, Int column) const;
  Pointer at(Int row, Int column) const;

  /// Returns true if one access loads a vector.
  bool hasVectorRows() const;

  /// Loads one vector for each row. Lanes past the columns hold any value.
  Vectors load(Span rowSpan, Span columnSpan) const;
  /// Loads the first vectors of a row whose elements are adjacent.
  Vectors loadVectors(Int row, int64_t count) const;
  void store(Span rowSpan, Span columnSpan, Vectors values) const;
  /// The reverse of `loadVectors`.
  void storeVectors(Int row, ArrayRef<Vec> vectors) const;

  /// Starts to fetch what `load` would read, if that is whole vectors. The rows
  /// may lie past the matrix's end.
  void prefetch(const Span &rowSpan, const Span &columnSpan) const;
  /// The same for all of `range` in each row.
  void prefetch(const Span &rowSpan, const Interval &range) const;

private:
  Matrix rebase(Span &rowSpan, Span &columnSpan) const;
  /// Returns true if four rows from `position` should move as a transpose.
  bool shouldTranspose(const Span &rowSpan, int64_t position) const;
  /// Returns true if the rows, as many as the lanes, should move as one.
  bool isSquare(const Span &rowSpan) const;
  Vec loadRow(Int row, const Span &columnSpan) const;
  void storeRow(Int row, const Span &columnSpan, Vec value) const;

  Pointer base;
  Dimension rows, columns;
  /// The type in registers, which may differ from that in memory.
  Type element;
};

/// Fills the first `rowCount` rows of `panel` with the given columns of
/// `source`, one vector after the other, passing each and its row to `adjust`.
void packPanel(Builder &b, const Matrix &source, const Extent &rowCount,
               ArrayRef<Span> columns, const Matrix &panel,
               function_ref<Vec(Vec, Int)> adjust = nullptr);

/// Of `panels` that each have `height` rows of `width`, returns the one that
/// holds `column`, from that column on.
inline Matrix getPanel(Pointer panels, int64_t width, Int height, Int column) {
  return Matrix(panels, width).from(column / width * height, column % width);
}

/// Returns the span of a panel's vector number `index`.
inline Span getPanelVector(Builder &b, int64_t index) {
  return {index * b.getLanes(), b.getLanes(), b.getLanes(), b.getLanes()};
}

inline void storeFirstLane(Pointer place, Vec vector) {
  Matrix(place, 1).store({}, {}, {vector});
}

/// Returns `count` lanes, of which lane `i` is lane `source(i)` of `lhs`
/// followed by `rhs`.
Value shuffle(Builder &b, Value lhs, Value rhs, int64_t count,
              function_ref<int64_t(int64_t)> source);

/// Covers `range` with the spans that transpose best: as many rows as there are
/// lanes, and then groups of four.
void forEachSquare(Builder &b, const Interval &range,
                   function_ref<void(const Span &)> body);

/// Returns a mask of the first `count` lanes.
Vec getLaneMask(Builder &b, Int count);

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_MATRIX_H
