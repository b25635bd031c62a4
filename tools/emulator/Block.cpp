//===- Block.cpp - Runs the blocks of a launch ----------------------------===//

#include "Block.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <cfenv>
#include <numeric>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

static constexpr unsigned kMaxQuantum = 256;
/// A failed try_wait need not be in a loop, so a thread gets this many more
/// tries before it counts as deadlocked.
static constexpr unsigned kMaxIdleRounds = 64;

Block::Block(const Launch &launch, DeviceMemory &memory)
    : launch(launch), memory(memory),
      shared(launch.kernel->staticSharedBytes + launch.dynamicSharedBytes),
      parameters(launch.parameters) {
  unsigned count = llvm::divideCeil(getVolume(launch.block), kLanes);
  warps.reserve(count);
  for (unsigned warp = 0; warp < count; ++warp)
    warps.emplace_back(*this, warp);
}

void Block::reset(uint64_t position) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    index[axis] = position % launch.grid[axis];
    position /= launch.grid[axis];
  }
  shared.reset();
  for (Warp &warp : warps)
    warp.reset(index);
  for (BlockBarrier &barrier : barriers)
    barrier.arrivedWarps = 0;
  memoryBarriers.clear();
  transfers.clear();
  liveWarps = warps.size();
  idleRounds = 0;
}

void Block::fail(Status error, unsigned thread, unsigned line,
                 const llvm::Twine &message) {
  if (status)
    return;
  status = error;
  llvm::errs() << "error: emulator: kernel " << launch.kernel->name
               << ", block (" << index[0] << "," << index[1] << "," << index[2]
               << "), thread " << thread << ", PTX line " << line << ": "
               << message << "\n";
}

void Block::noteProgress() {
  idleRounds = 0;
  for (Warp &warp : warps)
    warp.wake();
}

void Block::tryRelease(unsigned barrier) {
  BlockBarrier &state = barriers[barrier];
  if (state.arrivedWarps == 0 ||
      state.arrivedWarps < state.expectedWarps.value_or(liveWarps))
    return;
  state.arrivedWarps = 0;
  for (Warp &warp : warps)
    if (warp.barrier == barrier) {
      warp.barrier.reset();
      warp.clocks.synchronize(kAllLanes);
      warp.clocks.acquire(kAllLanes, state.clock);
    }
}

void Block::retire() {
  --liveWarps;
  for (unsigned barrier = 0; barrier < barriers.size(); ++barrier)
    tryRelease(barrier);
}

uint8_t *Block::access(Warp &warp, unsigned lane, uint64_t address,
                       unsigned bytes, bool allowsParameters) {
  uint64_t offset = address - kParameterWindow;
  if (allowsParameters && offset <= UINT32_MAX)
    return warp.checkAddress(lane, "parameter", offset, bytes,
                             offset + bytes <= parameters.size())
               ? &parameters[offset]
               : nullptr;
  uint8_t *data = memory.find(address, bytes);
  return warp.checkAddress(lane, "global", address, bytes, data) ? data
                                                                 : nullptr;
}

void Block::run(uint64_t position, std::mt19937_64 &random) {
  reset(position);
  while (liveWarps > 0 && !status) {
    uint64_t draw = random();
    unsigned quantum = 1 + draw % kMaxQuantum;
    size_t first = draw / kMaxQuantum % warps.size();
    bool hasRun = false;
    for (size_t turn = 0; turn < warps.size() && !hasRun; ++turn)
      hasRun = warps[(first + turn) % warps.size()].run(quantum);
    if (hasRun)
      continue;
    if (++idleRounds <= kMaxIdleRounds) {
      for (Warp &warp : warps)
        warp.wake();
      continue;
    }
    // Warps at a barrier only wait for those that are stuck elsewhere.
    llvm::max_element(warps, [](const Warp &a, const Warp &b) {
      return std::pair(a.live != 0, !a.barrier) <
             std::pair(b.live != 0, !b.barrier);
    })->failAsDeadlocked();
  }
  for (const Transfer &transfer : transfers)
    if (transfer.phase == Transfer::kInFlight)
      fail(LaunchFailed, transfer.thread, transfer.line,
           "the block exits with this tensor copy in flight");
}

Status emulator::runGrid(const Launch &launch, DeviceMemory &memory,
                         uint64_t seed) {
  // The caller may round differently, or flush denormals.
  std::fenv_t environment;
  std::fegetenv(&environment);
  std::fesetenv(FE_DFL_ENV);

  // A stride with no factor in common with the count visits every block.
  std::mt19937_64 random(seed);
  uint64_t count = getVolume(launch.grid);
  uint64_t position = random() % count, stride = random() % count;
  while (std::gcd(stride, count) != 1)
    ++stride;
  Block block(launch, memory);
  for (uint64_t done = 0; done < count && !block.status; ++done) {
    block.run(position, random);
    position = (position + stride) % count;
  }

  std::fesetenv(&environment);
  return block.status;
}
