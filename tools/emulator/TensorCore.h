//===- TensorCore.h - One 16x8 tile of a matrix product ---------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_TENSORCORE_H
#define VITATTN_TOOLS_EMULATOR_TENSORCORE_H

#include "Warp.h"

namespace mlir::vitattn::emulator {

inline constexpr unsigned kTileRows = 16, kTileColumns = 8, kTileDepth = 16;

/// The left operand, by row and then depth. tf32 uses half of the depth.
using LeftTile = std::array<std::array<double, kTileDepth>, kTileRows>;
/// The right operand, by depth and then column.
using RightTile = std::array<std::array<double, kTileColumns>, kTileDepth>;

/// Gathers an operand from the registers that the manual spreads it over.
void readLeftTile(const Warp &warp, const Value *registers, Type type,
                  LeftTile &tile);
void readRightTile(const Warp &warp, const Value *registers, Type type,
                   RightTile &tile);

/// Writes `left * right + addends` to four registers; `addends` may be null.
/// Like the tensor cores, it sums in more than f32 and rounds toward zero.
void multiplyTiles(Warp &warp, const LeftTile &left, const RightTile &right,
                   Type type, const Value *addends, const Value *results);

/// Fails unless all 32 lanes are in `mask`.
bool checkFullWarp(Warp &warp, LaneMask mask);

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_TENSORCORE_H
