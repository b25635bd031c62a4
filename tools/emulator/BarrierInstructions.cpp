//===- BarrierInstructions.cpp - mbarrier objects -------------------------===//
//
// The state is kept beside shared memory. An initialization counts as a write
// of the object's bytes and any other operation as a read, so that using it too
// early, or overwriting it, is a race.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "Decoder.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

/// The limit of both the arrivals and the bytes that a phase can wait for.
static constexpr int64_t kMaxCount = (1 << 20) - 1;
/// Fills the bytes of a valid object. Its index is added.
static constexpr uint64_t kValidMark = 0x6D62617272000000;

MemoryBarrier *emulator::findMemoryBarrier(Warp &warp, LaneMask lanes,
                                           uint32_t address) {
  uint64_t mark = 0;
  uint8_t *data = warp.block.shared.access(
      warp, warp.makeAccess(Access::Read, lanes), address, sizeof(mark));
  if (!data)
    return nullptr;
  std::memcpy(&mark, data, sizeof(mark));
  if (mark - kValidMark < warp.block.memoryBarriers.size())
    return &warp.block.memoryBarriers[mark - kValidMark];
  warp.fail(LaunchFailed, std::countr_zero(lanes),
            "no mbarrier is initialized at shared address " +
                llvm::Twine(address));
  return nullptr;
}

/// Calls `function` for each lane with the address in `value`, which is generic
/// unless the instruction's `mode` is set.
template <typename Function>
static void forEachAddress(Warp &warp, const Instruction &instruction,
                           LaneMask mask, Function function) {
  Lanes<uint64_t> addresses =
      warp.readAddresses(instruction.values[instruction.resultCount]);
  forEachLane(mask, [&](unsigned lane) {
    uint64_t address = addresses[lane];
    if (instruction.mode || isInSharedWindow(address))
      function(lane, uint32_t(address));
    else
      warp.fail(IllegalAddress, lane, "the mbarrier is not in shared memory");
  });
}

static void writeMark(Warp &warp, unsigned lane, uint32_t address,
                      uint64_t mark) {
  warp.block.shared.store(warp, lane, address, &mark, sizeof(mark));
}

static void initialize(Warp &warp, const Instruction &instruction,
                       LaneMask mask) {
  Block &block = warp.block;
  Lanes<uint32_t> counts = warp.read<uint32_t>(instruction.values[1]);
  forEachAddress(warp, instruction, mask, [&](unsigned lane, uint32_t address) {
    if (counts[lane] == 0 || counts[lane] > kMaxCount)
      warp.fail(IllegalInstruction, lane, "invalid count for an mbarrier");
    writeMark(warp, lane, address, kValidMark + block.memoryBarriers.size());
    MemoryBarrier &barrier = block.memoryBarriers.emplace_back();
    barrier.index = block.memoryBarriers.size() - 1;
    barrier.expectedArrivals = barrier.pendingArrivals = counts[lane];
    barrier.arrived.reset(block.warps.size());
    barrier.completed.reset(block.warps.size());
  });
}

static void invalidate(Warp &warp, const Instruction &instruction,
                       LaneMask mask) {
  forEachAddress(warp, instruction, mask, [&](unsigned lane, uint32_t address) {
    writeMark(warp, lane, address, UINT64_MAX);
  });
}

static void tryCompletePhase(Block &block, MemoryBarrier &barrier) {
  block.noteProgress();
  if (barrier.pendingArrivals != 0 || barrier.pendingBytes != 0)
    return;
  barrier.pendingArrivals = barrier.expectedArrivals;
  auto &phases = barrier.arrived.phases;
  phases.resize(std::max<size_t>(phases.size(), barrier.index + 1));
  phases[barrier.index] = ++barrier.phase;
  barrier.completed = barrier.arrived;
}

/// The last operand is a count of bytes, a count of arrivals, or the address.
template <bool Arrives, bool ExpectsBytes>
static void signal(Warp &warp, const Instruction &instruction, LaneMask mask) {
  Lanes<uint32_t> counts = warp.read<uint32_t>(instruction.values.back());
  bool hasCount = instruction.values.size() > instruction.resultCount + 1U;
  Lanes<uint64_t> states{};
  forEachAddress(warp, instruction, mask, [&](unsigned lane, uint32_t address) {
    MemoryBarrier *barrier = findMemoryBarrier(warp, kLaneBits[lane], address);
    if (!barrier)
      return;
    states[lane] = barrier->phase;
    if (ExpectsBytes)
      barrier->pendingBytes += counts[lane];
    if (Arrives) {
      barrier->pendingArrivals -= hasCount && !ExpectsBytes ? counts[lane] : 1;
      warp.clocks.release(kLaneBits[lane], barrier->arrived);
    }
    if (barrier->pendingArrivals < 0 || barrier->pendingBytes > kMaxCount)
      warp.fail(LaunchFailed, lane,
                "too many arrivals or bytes in one phase of an mbarrier");
    tryCompletePhase(warp.block, *barrier);
  });
  if (Arrives)
    warp.write(instruction.values[0], states, mask);
}

static void testPhase(Warp &warp, const Instruction &instruction,
                      LaneMask mask) {
  Lanes<uint32_t> parities = warp.read<uint32_t>(instruction.values[2]);
  llvm::SmallVector<std::pair<MemoryBarrier *, LaneMask>, 1> acquisitions;
  LaneMask passed = 0;
  forEachAddress(warp, instruction, mask, [&](unsigned lane, uint32_t address) {
    MemoryBarrier *barrier = findMemoryBarrier(warp, kLaneBits[lane], address);
    if (!barrier)
      return;
    if (parities[lane] > 1)
      warp.fail(IllegalInstruction, lane, "a phase parity must be 0 or 1");
    auto isComplete = [&] { return barrier->phase % 2 != parities[lane]; };
    auto &inFlight = barrier->transfersInFlight;
    while (!isComplete() && barrier->pendingArrivals == 0 &&
           !inFlight.empty()) {
      Transfer &transfer = warp.block.transfers[inFlight.front()];
      inFlight.erase(inFlight.begin());
      transfer.phase = barrier->phase;
      barrier->pendingBytes -= transfer.bytes;
      tryCompletePhase(warp.block, *barrier);
    }
    if (!isComplete())
      return;
    passed |= kLaneBits[lane];
    if (acquisitions.empty() || acquisitions.back().first != barrier)
      acquisitions.emplace_back(barrier, 0);
    acquisitions.back().second |= kLaneBits[lane];
  });
  for (auto [barrier, lanes] : acquisitions)
    warp.clocks.acquire(lanes, barrier->completed);
  warp.writePredicate(instruction.values[0], passed, mask);
  if (passed != mask)
    warp.sleep();
}

Handler emulator::decodeMemoryBarrier(Decoder &decoder) {
  if (!decoder.takeOpcode("mbarrier") || !decoder.take("b64") ||
      decoder.target.capability < 80)
    return nullptr;
  decoder.instruction.mode = decoder.takeShared();
  decoder.takeOneOf({"cta", "cluster"});
  bool isHopper = decoder.target.capability >= 90;

  if (decoder.takeOpcode("init"))
    return decoder.hasOperands({1, 1}) ? initialize : nullptr;
  if (decoder.takeOpcode("inval"))
    return decoder.hasOperands({1}) ? invalidate : nullptr;
  if (isHopper && decoder.takeOpcode("expect_tx")) {
    decoder.take("relaxed");
    return decoder.hasOperands({1, 1}) ? signal<false, true> : nullptr;
  }
  if (decoder.takeOpcode("arrive")) {
    decoder.take("release");
    if (isHopper && decoder.hasSources(2))
      return decoder.take("expect_tx") ? signal<true, true>
                                       : signal<true, false>;
    return decoder.hasSources(1) ? signal<true, false> : nullptr;
  }
  bool mayBlock = isHopper && decoder.takeOpcode("try_wait.parity");
  if (!mayBlock && !decoder.takeOpcode("test_wait.parity"))
    return nullptr;
  decoder.take("acquire");
  // A third source is a time limit.
  return decoder.hasSources(2) || (mayBlock && decoder.hasSources(3))
             ? testPhase
             : nullptr;
}
