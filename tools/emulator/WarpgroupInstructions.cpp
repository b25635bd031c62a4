//===- WarpgroupInstructions.cpp - wgmma ----------------------------------===//
//
// Each warp computes its 16 rows as soon as it issues the instruction. The
// checks then see to it that nothing could tell if it had taken until the wait.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "Decoder.h"
#include "Floats.h"
#include "TensorCore.h"
#include "TensorMap.h"

#include <cstring>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

static constexpr unsigned kWarpsPerGroup = 4;

namespace {
/// An operand in shared memory. Its "rows" are those of A or the columns of B.
class SharedOperand {
public:
  SharedOperand(uint64_t descriptor, bool isTransposed)
      : start(getField(descriptor, 0)), leading(getField(descriptor, 16)),
        stride(getField(descriptor, 32)),
        swizzleBytes(descriptor >> 62 ? 256 >> (descriptor >> 62) : 16),
        isTransposed(isTransposed) {}

  /// Calls `place(row, depth, number)` for the eight rows of `group`.
  template <typename Function>
  bool read(Warp &warp, Type type, unsigned group, Function place) const;

private:
  static uint32_t getField(uint64_t descriptor, unsigned position) {
    return (descriptor >> position & 0x3FFF) << 4;
  }

  /// The offset of the 8x8 core matrix in one half of the depth.
  uint32_t getCoreOffset(unsigned group, unsigned half) const {
    if (swizzleBytes == 16)
      return group * stride + half * leading;
    if (!isTransposed)
      return group * stride + half * 16;
    unsigned groupsPerSpan = swizzleBytes / 16;
    return group / groupsPerSpan * leading + group % groupsPerSpan * 16 +
           half * stride;
  }

  uint32_t start, leading, stride, swizzleBytes;
  bool isTransposed;
};
} // namespace

template <typename Function>
bool SharedOperand::read(Warp &warp, Type type, unsigned group,
                         Function place) const {
  Access access = warp.makeAccess(Access::MatrixRead, kAllLanes);
  access.time = warp.matrixGroups.committed;
  for (unsigned half = 0; half < 2; ++half) {
    std::array<uint16_t, 64> bits;
    uint32_t core = start + getCoreOffset(group, half);
    for (size_t line = 0; line < 8; ++line) {
      uint8_t *data = warp.block.shared.access(
          warp, access, swizzle(core + line * swizzleBytes, swizzleBytes), 16);
      if (!data)
        return false;
      std::memcpy(&bits[8 * line], data, 16);
    }
    std::array<float, 64> numbers;
    if (type.kind == Type::BFloat)
      llvm::transform(bits, numbers.begin(), decodeBF16);
    else
      llvm::transform(bits, numbers.begin(), decodeF16);
    for (unsigned depth = 0; depth < 8; ++depth)
      for (unsigned row = 0; row < 8; ++row)
        place(row, 8 * half + depth,
              numbers[isTransposed ? 8 * depth + row : 8 * row + depth]);
  }
  return true;
}

static std::optional<SharedOperand> readOperand(Warp &warp, Value descriptor,
                                                bool isTransposed) {
  Lanes<uint64_t> bits = warp.read<uint64_t>(descriptor);
  if (!llvm::all_equal(bits))
    warp.fail(IllegalInstruction, 0, "the lanes disagree on a descriptor");
  else if (bits[0] >> 49 & 7)
    warp.fail(NotSupported, 0, "a descriptor's base offset is not emulated");
  else
    return SharedOperand(bits[0], isTransposed);
  return std::nullopt;
}

/// Checks the registers that the tensor cores will use, and marks the results.
static bool claimRegisters(Warp &warp, const Instruction &instruction) {
  MatrixGroups &groups = warp.matrixGroups;
  llvm::ArrayRef<Value> values = instruction.values;
  unsigned count = instruction.resultCount + (instruction.mode ? 4 : 0);
  for (Value value : values.take_front(count))
    if (std::max(groups.rows[value.row].fencesNeeded, 1U) > groups.fences)
      return warp.fail(LaunchFailed, 0,
                       "no wgmma.fence between this wgmma and the last write "
                       "of its registers");
  for (Value result : values.take_front(instruction.resultCount))
    groups.rows[result.row] = {groups.committed + 1, 0};
  return true;
}

/// The operands are D; A in four registers if `mode` is set, or else its
/// descriptor; B's descriptor; the scales of D, A and B; and the transposition
/// of each operand that is in shared memory.
static void multiply(Warp &warp, const Instruction &instruction,
                     LaneMask mask) {
  unsigned lastWarp = warp.index | (kWarpsPerGroup - 1);
  if (lastWarp >= warp.block.warps.size())
    warp.fail(IllegalInstruction, 0, "a wgmma needs a group of four warps");
  if (!checkFullWarp(warp, mask) || !claimRegisters(warp, instruction))
    return;
  const Value *a = &instruction.values[instruction.resultCount];
  const Value *b = a + (instruction.mode ? 4 : 1);

  LeftTile left;
  if (instruction.mode) {
    readLeftTile(warp, a, instruction.type, left);
  } else {
    auto operand = readOperand(warp, *a, warp.readUniform(b[4], mask));
    for (unsigned half = 0; half < 2; ++half)
      if (!operand ||
          !operand->read(warp, instruction.type,
                         warp.index % kWarpsPerGroup * 2 + half,
                         [&](unsigned row, unsigned depth, float number) {
                           left[8 * half + row][depth] = number;
                         }))
        return;
  }
  if (warp.readUniform(b[2], mask) != warp.readUniform(b[3], mask))
    for (auto &row : left)
      llvm::transform(row, row.begin(), std::negate());

  auto operand =
      readOperand(warp, *b, warp.readUniform(instruction.values.back(), mask));
  bool adds = warp.readPredicate(b[1]);
  for (unsigned first = 0; first < instruction.resultCount; first += 4) {
    RightTile right;
    if (!operand ||
        !operand->read(warp, instruction.type, first / 4,
                       [&](unsigned column, unsigned depth, float number) {
                         right[depth][column] = number;
                       }))
      return;
    const Value *results = &instruction.values[first];
    multiplyTiles(warp, left, right, instruction.type, adds ? results : nullptr,
                  results);
  }
}

static void fence(Warp &warp, const Instruction &, LaneMask) {
  ++warp.matrixGroups.fences;
}

static void commit(Warp &warp, const Instruction &, LaneMask) {
  ++warp.matrixGroups.committed;
}

static void waitForGroups(Warp &warp, const Instruction &instruction,
                          LaneMask mask) {
  MatrixGroups &groups = warp.matrixGroups;
  uint32_t allowed = warp.readUniform(instruction.values[0], mask);
  while (groups.waitEpochs.size() + allowed < groups.committed)
    groups.waitEpochs.push_back(warp.clocks.getEpoch());
}

static Handler decodeMultiply(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  llvm::StringRef shape = decoder.takeStartingWith("m64n");
  unsigned columns = 0;
  if (!shape.consume_back("k16") || shape.getAsInteger(10, columns) ||
      columns == 0 || columns > 256 || columns % kTileColumns != 0)
    return nullptr;
  if (decoder.takeOpcode("f32.bf16.bf16"))
    instruction.type = {Type::BFloat, 16};
  else if (decoder.takeOpcode("f32.f16.f16"))
    instruction.type = {Type::Float, 16};
  else
    return nullptr;
  instruction.registerUse = RegisterUse::Accumulate;
  instruction.mode =
      decoder.hasResultAndOperands({columns / 2, 4, 1, 1, 1, 1, 1});
  return instruction.mode ||
                 decoder.hasOperands({columns / 2, 1, 1, 1, 1, 1, 1, 1})
             ? multiply
             : nullptr;
}

Handler emulator::decodeWarpgroup(Decoder &decoder) {
  if (decoder.target.capability != 90 || !decoder.target.isSpecific)
    return nullptr;
  if (decoder.takeOpcode("fence"))
    return decoder.hasOperands({}) ? fence : nullptr;
  if (decoder.takeOpcode("commit_group"))
    return decoder.hasOperands({}) ? commit : nullptr;
  if (decoder.takeOpcode("wait_group"))
    return decoder.hasOperands({1}) ? waitForGroups : nullptr;
  return decoder.takeOpcode("mma_async") ? decodeMultiply(decoder) : nullptr;
}
