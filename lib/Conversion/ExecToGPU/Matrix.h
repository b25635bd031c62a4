//===- Matrix.h - Global memory, through any layout -------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOGPU_MATRIX_H
#define VITATTN_LIB_CONVERSION_EXECTOGPU_MATRIX_H

#include "ThreadBlock.h"

namespace mlir::vitattn::device {

/// One batch entry of an operand. A thread reads and writes a few adjacent
/// columns at a time, in the widest pieces that the layout allows.
class Matrix {
public:
  Matrix(ThreadBlock &b, const Operand &operand, const Layout &layout,
         Int batch);

  Matrix transposed() const;
  Type getStorageType() const { return operand.storage; }
  /// Returns what to round to that type in order to store `x`.
  Vec prepare(Vec x) const {
    return operand.isFormat ? prepareFactor(x, operand.storage) : x;
  }
  /// Unrolled code should vary only `skipped`, the rows below `row`. Its
  /// addresses are then constant distances from one.
  Pointer at(Int row, Int column, Int skipped = 0) const;

  /// Returns the most columns, up to `limit`, that one access can take wherever
  /// they start at a multiple of their count.
  int64_t getRun(int64_t limit = kVectorBytes) const;

  /// Loads `count` columns from a position in `columns`. Those past the end of
  /// the span are not read, and give other elements of the row.
  Scalars load(Int row, const Span &columns, Int position, int64_t count) const;
  /// Stores those of `values` that fall inside the span.
  void store(Int row, const Span &columns, Int position,
             ArrayRef<Vec> values) const;

  /// Describes the operand for the tensor memory accelerator, if that can
  /// follow its layout.
  std::optional<TensorMap> getTensorMap(int64_t boxRows,
                                        int64_t boxColumns) const;
  /// Returns an element's coordinates in that map.
  SmallVector<Value> getCoordinates(Int row, Int column) const;

private:
  /// Returns the largest power of two, up to a vector's elements, that divides
  /// the position of every run of columns.
  int64_t getAlignment() const;

  ThreadBlock *b;
  Operand operand;
  Layout layout;
  Int batch;
  Pointer base;
};

using Matrices = SmallVector<Matrix, 0>;

/// Returns entry `batch` of each operand.
Matrices getMatrices(ThreadBlock &b, ArrayRef<Operand> operands,
                     ArrayRef<Layout> layouts, Int batch);

/// Returns the index at `position`, or the last one if the span is shorter.
inline Int clampTo(const Span &span, Int position) {
  return span.begin +
         (span.size.is(span.bound) ? position : min(position, span.size - 1));
}

/// Applies a kernel's body to adjacent elements. Its arguments are `leading`,
/// unless that is empty, and then the same elements of each of `operands`.
Scalars applyBody(ThreadBlock &b, Region &body, ArrayRef<Vec> leading,
                  ArrayRef<Matrix> operands, Int row, const Span &columns,
                  Int position, int64_t count);

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_MATRIX_H
