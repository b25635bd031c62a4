//===- TensorInstructions.cpp - Tensor copies to shared memory ------------===//

#include "Block.h"
#include "Decoder.h"
#include "TensorMap.h"

#include "llvm/Support/MathExtras.h"

#include <cstring>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

static constexpr unsigned kChunkBytes = 16;
using Coordinates = std::array<int64_t, TensorLayout::kMaxRank>;

static bool readLayout(Warp &warp, unsigned lane, uint64_t address,
                       TensorLayout &layout) {
  constexpr unsigned kAlignment = 64;
  std::array<uint8_t, size_t(2) * kAlignment> bytes;
  for (unsigned offset : {0U, kAlignment}) {
    uint8_t *data = warp.block.access(warp, lane, address + offset, kAlignment,
                                      /*allowsParameters=*/true);
    if (!data)
      return false;
    std::memcpy(&bytes[offset], data, kAlignment);
  }
  std::memcpy(&layout, bytes.data(), sizeof(layout));
  if (layout.magic != TensorLayout::kMagic)
    return warp.fail(IllegalInstruction, lane, "invalid tensor map");
  return layout.isPlain ||
         warp.fail(NotSupported, lane,
                   "interleaving, NaN fill, tf32 or flushing elements, and a "
                   "box narrower than its swizzle are not emulated");
}

/// Reads the chunk that starts at `position`, with zeros outside the tensor.
static bool readChunk(Warp &warp, unsigned lane, const TensorLayout &layout,
                      const Coordinates &position, uint8_t *chunk) {
  std::memset(chunk, 0, kChunkBytes);
  uint64_t address = layout.address;
  for (unsigned axis = 0; axis < layout.rank; ++axis) {
    if (uint64_t(position[axis]) >= layout.sizes[axis])
      return true;
    address += position[axis] * layout.strides[axis];
  }
  uint64_t bytes = std::min<uint64_t>(
      kChunkBytes, (layout.sizes[0] - position[0]) * layout.elementBytes);
  uint8_t *data = warp.block.memory.find(address, bytes);
  if (!warp.checkAddress(lane, "global", address, kChunkBytes, data))
    return false;
  std::memcpy(chunk, data, bytes);
  return true;
}

/// The bytes move at once, but any access to them fails until the mbarrier's
/// phase is known to be complete.
static bool copyBox(Warp &warp, const Instruction &instruction, unsigned lane) {
  Block &block = warp.block;
  auto readAddress = [&](Value value) {
    return warp.readAddresses(value)[lane];
  };
  TensorLayout layout;
  if (!readLayout(warp, lane, readAddress(instruction.values[1]), layout))
    return false;
  if (layout.rank != instruction.count)
    return warp.fail(IllegalInstruction, lane,
                     "the tensor map has another rank than the copy");
  uint32_t target = readAddress(instruction.values[0]);
  if (!warp.checkAddress(lane, "shared", target, 128, /*isInside=*/true))
    return false;
  Coordinates origin{};
  for (unsigned axis = 0; axis < layout.rank; ++axis)
    origin[axis] = int32_t(
        warp.readUniform(instruction.values[2 + axis], kLaneBits[lane]));
  if (origin[0] * layout.elementBytes % kChunkBytes != 0)
    return warp.fail(MisalignedAddress, lane,
                     "the box does not start at a multiple of 16 bytes");
  MemoryBarrier *barrier = findMemoryBarrier(
      warp, kLaneBits[lane], readAddress(instruction.values[2 + layout.rank]));
  if (!barrier)
    return false;

  Access write = warp.makeAccess(Access::TensorCopy, kLaneBits[lane]);
  write.time = block.transfers.size();
  barrier->transfersInFlight.push_back(write.time);
  Transfer &transfer = block.transfers.emplace_back(Transfer{
      barrier->index, 0, warp.index * kLanes + lane, instruction.line});
  block.noteProgress();

  layout.steps[0] = kChunkBytes / layout.elementBytes;
  for (Coordinates position = origin;;) {
    uint8_t *chunk = block.shared.access(
        warp, write, swizzle(target + transfer.bytes, layout.swizzleBytes),
        kChunkBytes);
    if (!chunk || !readChunk(warp, lane, layout, position, chunk))
      return false;
    transfer.bytes += kChunkBytes;
    for (unsigned axis = 0;; ++axis) {
      if (axis == layout.rank)
        return true;
      position[axis] += layout.steps[axis];
      if (position[axis] < origin[axis] + layout.box[axis])
        break;
      position[axis] = origin[axis];
    }
  }
}

static void copyTensor(Warp &warp, const Instruction &instruction,
                       LaneMask mask) {
  forEachLane(mask, [&](unsigned lane) { copyBox(warp, instruction, lane); });
}

Handler emulator::decodeTensorCopy(Decoder &decoder) {
  if (decoder.target.capability < 90)
    return nullptr;
  if (decoder.takeOpcode("prefetch") && decoder.take("tensormap")) {
    decoder.take("param");
    return decoder.hasOperands({1}) ? doNothing : nullptr;
  }
  if (!decoder.takeOpcode("cp.async.bulk.tensor"))
    return nullptr;
  auto lastAxis = decoder.takeOneOf({"1d", "2d", "3d", "4d", "5d"});
  if (!lastAxis || !(decoder.takeOpcode("shared::cluster.global") ||
                     decoder.takeOpcode("shared::cta.global")))
    return nullptr;
  unsigned rank = decoder.instruction.count = *lastAxis + 1;
  decoder.take("tile");
  bool hasOperands = decoder.take("L2::cache_hint")
                         ? decoder.hasOperands({1, 1 + rank, 1, 1})
                         : decoder.hasOperands({1, 1 + rank, 1});
  return hasOperands && decoder.take("mbarrier::complete_tx::bytes")
             ? copyTensor
             : nullptr;
}
