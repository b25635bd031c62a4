//===- SharedTile.cpp - A swizzled matrix in shared memory ----------------===//

#include "SharedTile.h"

#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

SharedTile::SharedTile(Pointer bytes, int64_t rows, int64_t columns,
                       Type element)
    : bytes(bytes), rows(rows), columns(columns), element(element),
      swizzleBytes(
          std::gcd(columns * getElementBytes(element), GPU::kSwizzleBytes)) {}

SharedTile::SharedTile(ThreadBlock &b, int64_t rows, int64_t columns,
                       Type element, int64_t stages)
    : SharedTile(
          b.allocateShared(stages * GPU::getTileBytes(rows, columns, element),
                           GPU::kTileAlignment),
          rows, columns, element) {}

SharedTile SharedTile::atStage(Int stage) const {
  return {bytes + stage * GPU::getTileBytes(rows, columns, element), rows,
          columns, element};
}

SharedTile SharedTile::fromRow(Int row) const {
  return {bytes + row * swizzleBytes, rows, columns, element};
}

Int SharedTile::getOffset(Int row, Int column) const {
  Int byte = column * getElementBytes(element);
  Int line = row * swizzleBytes / GPU::kSwizzleBytes;
  Int permutation = line % (swizzleBytes / kVectorBytes) * kVectorBytes;
  Int inPanel = row * swizzleBytes + (byte % swizzleBytes ^ permutation);
  return inPanel + byte / swizzleBytes * (rows * swizzleBytes);
}

Pointer SharedTile::at(Int row, Int column) const {
  Pointer address = bytes + getOffset(row, column);
  address.element = element;
  return address;
}
