//===- Product.h - Tensor-core products of tiles ----------------*- C++ -*-===//
//
// Linears, scores and attention outputs are all sums of these.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOGPU_PRODUCT_H
#define VITATTN_LIB_CONVERSION_EXECTOGPU_PRODUCT_H

#include "Pipeline.h"
#include "RegisterTile.h"

#include <variant>

namespace mlir::vitattn::device {

/// The left factor has a row for each row of the product.
using LeftFactor = std::variant<SharedTile, RegisterTile>;

/// The right factor, in shared memory.
struct RightFactor {
  /// Reserves one that runs along memory as `layout`, depth by columns, does.
  static RightFactor allocate(ThreadBlock &b, const Layout &layout,
                              int64_t depth, int64_t columns, Type element,
                              int64_t stages);

  RightFactor atStage(Int stage) const {
    return {tile.atStage(stage), rowsAreDepth};
  }
  /// Returns the transfer from a matrix of depth by columns.
  Transfer fetch(const Matrix &from, const Span &depth,
                 const Span &columns) const {
    return rowsAreDepth ? Transfer{tile, from, depth, columns}
                        : Transfer{tile, from.transposed(), columns, depth};
  }

  SharedTile tile;
  /// Otherwise the tile has a row for each column of the product.
  bool rowsAreDepth;
};

/// Returns true if a block with this tiling multiplies with `wgmma`.
bool usesWarpgroups(ThreadBlock &b, Type factor, int64_t rows);
/// Returns how such a block reads a pipeline's tiles, if no product overlaps.
Pipeline::Reader getReader(ThreadBlock &b, Type factor, int64_t rows);

/// Returns `sum + lhs * rhs`, over all of the left factor's columns.
RegisterTile multiplyAdd(ThreadBlock &b, const LeftFactor &lhs,
                         const RightFactor &rhs, RegisterTile sum);

/// With `wgmma` alone: the same, but waits only for the product before this
/// one. The result may go only to another such product, or to `awaitProduct`.
RegisterTile startProduct(ThreadBlock &b, const LeftFactor &lhs,
                          const RightFactor &rhs, RegisterTile sum);
RegisterTile awaitProduct(ThreadBlock &b, RegisterTile sum);

/// The two forms of `multiplyAdd`.
RegisterTile multiplyInWarps(ThreadBlock &b, const LeftFactor &lhs,
                             const RightFactor &rhs, RegisterTile sum);
RegisterTile multiplyInWarpgroups(ThreadBlock &b, const LeftFactor &lhs,
                                  const RightFactor &rhs, RegisterTile sum);

/// Returns 16 columns of a strip as the four registers of a 16-bit left factor.
SmallVector<Value, 4> packLeftFactor(ThreadBlock &b, const RegisterTile &tile,
                                     int64_t strip, int64_t column,
                                     Type factor);

inline int64_t getDepth(const LeftFactor &lhs) {
  return std::visit([](const auto &tile) { return tile.getColumns(); }, lhs);
}

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_PRODUCT_H
