//===- SharedTile.h - A swizzled matrix in shared memory --------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOGPU_SHAREDTILE_H
#define VITATTN_LIB_CONVERSION_EXECTOGPU_SHAREDTILE_H

#include "ThreadBlock.h"

namespace mlir::vitattn::device {

/// The one layout that `ldmatrix` reads without bank conflicts, that TMA writes
/// and that `wgmma` reads. The columns are cut into panels of 128, 64 or 32
/// bytes, stored one after the other. In a panel, each row's 16-byte pieces are
/// permuted by an exclusive or with the number of the row's 128-byte line.
class SharedTile {
public:
  /// Reserves a tile for each of `stages`. Its sizes are multiples of 16.
  SharedTile(ThreadBlock &b, int64_t rows, int64_t columns, Type element,
             int64_t stages = 1);
  SharedTile(Pointer bytes, int64_t rows, int64_t columns, Type element);

  SharedTile atStage(Int stage) const;
  /// Returns the tile from a row on, which must be a multiple of 8.
  SharedTile fromRow(Int row) const;
  /// Returns an element's distance in bytes. Row 0 is not permuted.
  Int getOffset(Int row, Int column) const;
  Pointer at(Int row, Int column) const;

  int64_t getRows() const { return rows; }
  int64_t getColumns() const { return columns; }
  Type getElement() const { return element; }
  /// The width of a panel.
  int64_t getSwizzleBytes() const { return swizzleBytes; }
  int64_t getPanelColumns() const {
    return swizzleBytes / getElementBytes(element);
  }

private:
  Pointer bytes;
  int64_t rows, columns;
  Type element;
  int64_t swizzleBytes;
};

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_SHAREDTILE_H
