//===- RegisterTile.h - A matrix in the tensor cores' layout ----*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOGPU_REGISTERTILE_H
#define VITATTN_LIB_CONVERSION_EXECTOGPU_REGISTERTILE_H

#include "Matrix.h"
#include "SharedTile.h"

namespace mlir::vitattn::device {

/// A block's tile of f32 values, as both `mma.sync` and `wgmma` leave it.
/// Strips of 16 rows go to the warps in turn. Of each strip, lane `4 * g + t`
/// holds rows `g` and `g + 8`, and of each 8 columns, `2 * t` and `2 * t + 1`.
///
/// A thread's own rows are called lines, and its own columns slots.
class RegisterTile {
public:
  RegisterTile(ThreadBlock &b, int64_t rows, int64_t columns, float value = 0);

  int64_t getStrips() const { return strips; }
  int64_t getColumns() const { return columns; }
  int64_t getLines() const { return 2 * strips; }
  int64_t getSlots() const { return columns / 4; }

  /// Returns the tile's row for a line, and its column for a slot.
  Int getRow(int64_t line) const;
  Int getColumn(int64_t slot) const;
  /// Returns the tile's first row of one of this warp's strips.
  Int getStripRow(int64_t strip) const;

  Vec &at(int64_t line, int64_t slot) { return values[getIndex(line, slot)]; }
  Vec at(int64_t line, int64_t slot) const {
    return values[getIndex(line, slot)];
  }
  /// The four registers of a strip's 8 columns, as an instruction lists them.
  MutableArrayRef<Vec> getFragment(int64_t strip, int64_t column) {
    return MutableArrayRef(values).slice(getIndex(2 * strip, column / 4), 4);
  }
  MutableArrayRef<Vec> getValues() { return values; }

  /// Replaces each value by `update(value, line, slot)`.
  void transform(function_ref<Vec(Vec, int64_t, int64_t)> update);
  /// Applies a kernel's body, when the tile lies at these spans of its extras.
  void applyBody(Region &body, ArrayRef<Matrix> extras, const Span &rowSpan,
                 const Span &columnSpan);
  /// Loads the part of a matrix that the tile lies at.
  void load(const Matrix &from, const Span &rowSpan, const Span &columnSpan);

  /// Stores what lies inside the spans.
  void store(const Matrix &to, const Span &rowSpan,
             const Span &columnSpan) const;
  /// Stores it all, as a factor of another product.
  void store(const SharedTile &to) const;

private:
  int64_t getIndex(int64_t line, int64_t slot) const {
    return line / 2 * (columns / 2) + slot / 2 * 4 + line % 2 * 2 + slot % 2;
  }
  Scalars getPair(int64_t line, int64_t slot) const {
    return {at(line, slot), at(line, slot + 1)};
  }
  /// Replaces each pair of adjacent values by `update(pair, line, slot)`.
  void transformPairs(function_ref<Scalars(Scalars, int64_t, int64_t)> update);
  /// Stores some of a strip's columns in the first rows and columns of `to`.
  void storeStrip(int64_t strip, int64_t first, int64_t count,
                  const SharedTile &to, function_ref<Vec(Vec)> prepare) const;

  ThreadBlock *b;
  int64_t strips, columns;
  SmallVector<Vec, 0> values;
};

/// A tile that loops may update.
class TileVariable {
public:
  explicit TileVariable(RegisterTile initial);
  RegisterTile operator*() const;
  void set(RegisterTile tile) const;

private:
  RegisterTile shape;
  SmallVector<Variable, 0> variables;
};

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_REGISTERTILE_H
