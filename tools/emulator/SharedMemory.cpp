//===- SharedMemory.cpp - Shared memory that finds races ------------------===//

#include "SharedMemory.h"

#include "Block.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

using namespace mlir::vitattn::emulator;
using llvm::Twine;

SharedMemory::SharedMemory(uint32_t bytes)
    : size(bytes), data(llvm::alignTo(bytes, kChunkBytes), 0xFF),
      chunks(data.size() / kChunkBytes) {}

void SharedMemory::reset() {
  for (size_t chunk : touchedChunks) {
    chunks[chunk].clear();
    std::memset(&data[chunk * kChunkBytes], 0xFF, kChunkBytes);
  }
  touchedChunks.clear();
}

llvm::MutableArrayRef<SharedMemory::History>
SharedMemory::getHistories(uint32_t offset, unsigned bytes) {
  Chunk &chunk = chunks[offset / kChunkBytes];
  if (chunk.empty()) {
    touchedChunks.push_back(offset / kChunkBytes);
    chunk.emplace_back();
  }
  if (size_t before = chunk.size(); before * bytes < kChunkBytes) {
    chunk.resize(kChunkBytes / bytes);
    for (size_t part = chunk.size() - 1; part > 0; --part)
      chunk[part] = chunk[part * before / chunk.size()];
  }
  return {&chunk[offset % kChunkBytes * chunk.size() / kChunkBytes],
          bytes * chunk.size() / kChunkBytes};
}

/// Returns whether `earlier` is over for `lanes` of `warp`, which have `clock`.
static bool isOver(const Access &earlier, const Warp &warp, LaneMask lanes,
                   const Clock &clock) {
  bool isSameWarp = earlier.warp == warp.index;
  const Progress &progress = clock.warps[earlier.warp].finished;
  switch (earlier.kind) {
  case Access::None:
    return true;
  case Access::PendingCopy:
    return false;
  case Access::TensorCopy: {
    const Transfer &transfer = warp.block.transfers[earlier.time];
    return transfer.phase < clock.getPhases(transfer.barrier);
  }
  case Access::MatrixRead: {
    // The wait is the whole warp's, so any of its lanes can vouch for it.
    const auto &waits = warp.block.warps[earlier.warp].matrixGroups.waitEpochs;
    return earlier.time < waits.size() &&
           (isSameWarp || progress.any >= waits[earlier.time]);
  }
  case Access::Read:
  case Access::Write:
    break;
  }
  LaneMask inProgramOrder =
      isSameWarp && std::has_single_bit(lanes) ? lanes : 0;
  return progress.covers(earlier.lanes & ~inProgramOrder, earlier.time);
}

static constexpr const char *kNames[] = {"",      "read",     "wgmma read",
                                         "write", "cp.async", "tensor copy"};

static void reportRace(Warp &warp, const Access &access, const Access &earlier,
                       uint32_t address) {
  warp.fail(LaunchFailed, std::countr_zero(access.lanes),
            Twine(kNames[access.kind]) + " of shared address " +
                Twine(address) + " races with the " + kNames[earlier.kind] +
                " by thread " +
                Twine(earlier.warp * kLanes + std::countr_zero(earlier.lanes)) +
                " at PTX line " + Twine(earlier.line));
}

/// Fails the block unless `access` may follow `earlier`.
static bool checkOrder(Warp &warp, const Access &access, const Access &earlier,
                       uint32_t address) {
  for (const WarpClocks::View &view : warp.clocks.getViews()) {
    if (!(view.lanes & access.lanes))
      continue;
    if (!isOver(earlier, warp, access.lanes, view.clock)) {
      reportRace(warp, access, earlier, address);
      return false;
    }
    // Threads use the generic proxy, and these two the asynchronous one.
    bool changesProxy =
        (access.kind == Access::MatrixRead ||
         access.kind == Access::TensorCopy) &&
        (earlier.kind == Access::Read || earlier.kind == Access::Write);
    if (changesProxy && !view.clock.warps[earlier.warp].fenced.covers(
                            earlier.lanes, earlier.time))
      return warp.fail(LaunchFailed, 0,
                       Twine("no fence.proxy.async between the ") +
                           kNames[access.kind] + " of shared address " +
                           Twine(address) + " and the " + kNames[earlier.kind] +
                           " at PTX line " + Twine(earlier.line));
  }
  return true;
}

/// Adds `read`, and forgets the reads that must be over when it is.
static void addRead(llvm::SmallVectorImpl<Access> &reads, const Access &read) {
  Access *slot = nullptr;
  LaneMask lanes = read.lanes;
  for (Access &old : reads) {
    if (old.warp != read.warp || old.kind != read.kind)
      continue;
    if (old.time == read.time && old.line == read.line) {
      lanes |= old.lanes;
      old.lanes = 0;
    }
    old.lanes &= ~read.lanes;
    if (!old.lanes)
      slot = &old;
  }
  if (!slot)
    slot = &reads.emplace_back();
  *slot = read;
  slot->lanes = lanes;
}

uint8_t *SharedMemory::access(Warp &warp, const Access &access,
                              uint32_t address, unsigned bytes) {
  uint32_t offset = address - kSharedBase;
  if (!warp.checkAddress(std::countr_zero(access.lanes), "shared", address,
                         bytes, contains(offset, bytes)))
    return nullptr;

  bool isWrite = access.kind >= Access::Write;
  for (History &history : getHistories(offset, bytes)) {
    if (!checkOrder(warp, access, history.write, address))
      return nullptr;
    if (!isWrite) {
      addRead(history.reads, access);
      continue;
    }
    for (const Access &read : history.reads)
      if (read.lanes && !checkOrder(warp, access, read, address))
        return nullptr;
    history.reads.clear();
    history.write = access;
  }
  if (isWrite && bytes == kChunkBytes)
    chunks[offset / kChunkBytes].truncate(1);
  return &data[offset];
}

void SharedMemory::store(Warp &warp, unsigned lane, uint32_t address,
                         const void *source, unsigned bytes) {
  Access write = warp.makeAccess(Access::Write, kLaneBits[lane]);
  uint32_t offset = address - kSharedBase;
  auto isRepeated = [&](const History &history) {
    const Access &last = history.write;
    return last.line == write.line && last.warp == write.warp &&
           last.time == write.time && history.reads.empty();
  };
  if ((offset & (bytes - 1)) == 0 && contains(offset, bytes) &&
      llvm::all_of(getHistories(offset, bytes), isRepeated) &&
      std::memcmp(&data[offset], source, bytes) == 0) {
    for (History &history : getHistories(offset, bytes))
      history.write.lanes |= write.lanes;
  } else if (uint8_t *target = access(warp, write, address, bytes)) {
    std::memcpy(target, source, bytes);
  }
}

void SharedMemory::land(const Access &write, uint32_t address, unsigned bytes) {
  for (History &history : getHistories(address - kSharedBase, bytes))
    history.write = write;
}
