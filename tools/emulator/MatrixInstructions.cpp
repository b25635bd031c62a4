//===- MatrixInstructions.cpp - ldmatrix, stmatrix and mma.sync -----------===//

#include "Block.h"
#include "Decoder.h"
#include "TensorCore.h"

#include <cstring>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

/// Eight rows of eight numbers. Untransposed, that is also one register.
using Matrix = std::array<std::array<uint16_t, 8>, 8>;

static Matrix transpose(const Matrix &matrix) {
  Matrix result;
  for (unsigned row = 0; row < 8; ++row)
    for (unsigned column = 0; column < 8; ++column)
      result[column][row] = matrix[row][column];
  return result;
}

/// Eight lanes give the addresses of each matrix's rows. `mode` transposes.
template <bool IsLoad>
static void moveMatrices(Warp &warp, const Instruction &instruction,
                         LaneMask mask) {
  if (!checkFullWarp(warp, mask))
    return;
  Lanes<uint64_t> addresses = warp.readAddresses(
      IsLoad ? instruction.values.back() : instruction.values.front());
  Access access =
      warp.makeAccess(IsLoad ? Access::Read : Access::Write, kAllLanes);
  auto orient = [&](const Matrix &matrix) {
    return instruction.mode ? transpose(matrix) : matrix;
  };
  for (unsigned index = 0; index < instruction.count; ++index) {
    Value value = instruction.values[IsLoad ? index : 1 + index];
    Matrix matrix;
    if (!IsLoad)
      matrix = orient(std::bit_cast<Matrix>(warp.read<uint32_t>(value)));
    for (unsigned row = 0; row < 8; ++row) {
      uint8_t *data = warp.block.shared.access(
          warp, access, addresses[8 * index + row], sizeof(matrix[row]));
      if (!data)
        return;
      if (IsLoad)
        std::memcpy(&matrix[row], data, sizeof(matrix[row]));
      else
        std::memcpy(data, &matrix[row], sizeof(matrix[row]));
    }
    if (IsLoad)
      warp.write(value, std::bit_cast<Lanes<uint32_t>>(orient(matrix)), mask);
  }
}

static Handler decodeMove(Decoder &decoder, bool isLoad) {
  auto logCount = decoder.takeOneOf({"x1", "x2", "x4"});
  if (!logCount || !decoder.take("m8n8") || !decoder.takeShared() ||
      !decoder.take("b16") || decoder.target.capability < (isLoad ? 75 : 90))
    return nullptr;
  unsigned count = decoder.instruction.count = 1 << *logCount;
  decoder.instruction.mode = decoder.take("trans");
  if (isLoad)
    return decoder.hasResultAndOperands({count, 1}) ? moveMatrices<true>
                                                    : nullptr;
  return decoder.hasOperands({1, count}) ? moveMatrices<false> : nullptr;
}

static void multiply(Warp &warp, const Instruction &instruction,
                     LaneMask mask) {
  if (!checkFullWarp(warp, mask))
    return;
  const Value *values = instruction.values.data();
  LeftTile left;
  RightTile right;
  readLeftTile(warp, values + 4, instruction.type, left);
  readRightTile(warp, values + 8, instruction.type, right);
  multiplyTiles(warp, left, right, instruction.type, values + 10, values);
}

static Handler decodeMultiply(Decoder &decoder) {
  Type &type = decoder.instruction.type;
  if (decoder.takeOpcode("m16n8k16.row.col.f32.bf16.bf16.f32"))
    type = {Type::BFloat, 16};
  else if (decoder.takeOpcode("m16n8k16.row.col.f32.f16.f16.f32"))
    type = {Type::Float, 16};
  else if (decoder.takeOpcode("m16n8k8.row.col.f32.tf32.tf32.f32"))
    type = {Type::TF32, 32};
  else
    return nullptr;
  return decoder.target.capability >= 80 &&
                 decoder.hasResultAndOperands({4, 4, 2, 4})
             ? multiply
             : nullptr;
}

Handler emulator::decodeMatrix(Decoder &decoder) {
  decoder.instruction.flow = Flow::WholeWarp;
  if (!decoder.take("sync") || !decoder.take("aligned"))
    return nullptr;
  if (decoder.takeOpcode("ldmatrix"))
    return decodeMove(decoder, /*isLoad=*/true);
  if (decoder.takeOpcode("stmatrix"))
    return decodeMove(decoder, /*isLoad=*/false);
  if (decoder.takeOpcode("mma"))
    return decodeMultiply(decoder);
  return decoder.takeOpcode("wgmma") ? decodeWarpgroup(decoder) : nullptr;
}
