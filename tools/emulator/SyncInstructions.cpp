//===- SyncInstructions.cpp - Barriers, shuffles and fences ---------------===//

#include "Block.h"
#include "Decoder.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

template <bool Waits>
static void arriveAtBarrier(Warp &warp, const Instruction &instruction,
                            LaneMask mask) {
  Block &block = warp.block;
  uint32_t index = warp.readUniform(instruction.values[0], mask);
  std::optional<unsigned> threads, warps;
  if (instruction.values.size() > 1) {
    threads = warp.readUniform(instruction.values[1], mask);
    warps = *threads / kLanes;
  }
  if (index >= block.barriers.size() || threads.value_or(0) % kLanes != 0) {
    warp.fail(IllegalInstruction, 0, "invalid barrier or thread count");
    return;
  }

  BlockBarrier &barrier = block.barriers[index];
  if (barrier.arrivedWarps++ == 0) {
    barrier.expectedWarps = warps;
    barrier.clock.reset(block.warps.size());
  } else if (barrier.expectedWarps.value_or(block.warps.size()) !=
             warps.value_or(block.warps.size())) {
    warp.fail(IllegalInstruction, 0,
              "the warps disagree on the barrier's thread count");
    return;
  }
  warp.clocks.release(kAllLanes, barrier.clock);
  if (Waits)
    warp.barrier = index;
  block.tryRelease(index);
}

static void synchronizeLanes(Warp &warp, const Instruction &instruction,
                             LaneMask mask) {
  // Separate sets of lanes may run it together.
  while (mask) {
    LaneMask members = warp.readUniform(instruction.values[0], mask);
    members |= mask & -mask;
    warp.clocks.synchronize(members);
    mask &= ~members;
  }
}

namespace {
enum ShuffleMode : uint8_t { Up, Down, Butterfly, Indexed };
} // namespace

static void shuffle(Warp &warp, const Instruction &instruction, LaneMask mask) {
  const Value *sources = &instruction.values[instruction.resultCount];
  Lanes<uint32_t> values = warp.read<uint32_t>(sources[0]), results;
  Lanes<int32_t> distances = warp.read<int32_t>(sources[1]);
  Lanes<int32_t> controls = warp.read<int32_t>(sources[2]);
  LaneMask inRange = 0;
  for (int lane = 0; lane < int(kLanes); ++lane) {
    int distance = distances[lane] & 31, segment = controls[lane] >> 8 & 31;
    int bound = (lane & segment) | (controls[lane] & 31 & ~segment);
    int other = instruction.mode == Up     ? lane - distance
                : instruction.mode == Down ? lane + distance
                : instruction.mode == Butterfly
                    ? lane ^ distance
                    : (lane & segment) | (distance & ~segment);
    if (instruction.mode == Up ? other >= bound : other <= bound)
      inRange |= kLaneBits[lane];
    else
      other = lane;
    // What comes from a lane that takes no part is undefined.
    results[lane] = mask & kLaneBits[other] ? values[other] : UINT32_MAX;
  }
  warp.write(instruction.values[0], results, mask);
  if (instruction.resultCount == 2)
    warp.writePredicate(instruction.values[1], inRange, mask);
}

static void elect(Warp &warp, const Instruction &instruction, LaneMask mask) {
  Lanes<uint32_t> leader;
  leader.fill(std::countr_zero(mask));
  warp.write(instruction.values[0], leader, mask);
  warp.writePredicate(instruction.values[1], mask & -mask, mask);
}

static void fenceProxy(Warp &warp, const Instruction &, LaneMask mask) {
  warp.clocks.fenceProxy(mask);
}

static void trap(Warp &warp, const Instruction &, LaneMask mask) {
  warp.fail(LaunchFailed, std::countr_zero(mask), "trap");
}

static Handler decodeBlockBarrier(Decoder &decoder) {
  decoder.take("cta");
  decoder.take("aligned");
  decoder.instruction.flow = Flow::WholeWarp;
  bool hasCount = decoder.hasOperands({1, 1});
  if (decoder.take("sync"))
    return hasCount || decoder.hasOperands({1}) ? arriveAtBarrier<true>
                                                : nullptr;
  return decoder.take("arrive") && hasCount ? arriveAtBarrier<false> : nullptr;
}

Handler emulator::decodeSynchronization(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  if (decoder.takeOpcode("trap"))
    return trap;
  if (decoder.takeOpcode("bar.warp.sync")) {
    instruction.flow = Flow::Members;
    return decoder.hasOperands({1}) ? synchronizeLanes : nullptr;
  }
  if (decoder.takeOpcode("bar") || decoder.takeOpcode("barrier"))
    return decodeBlockBarrier(decoder);
  if (decoder.takeOpcode("shfl.sync")) {
    auto mode = decoder.takeOneOf({"up", "down", "bfly", "idx"});
    instruction.mode = mode.value_or(0);
    instruction.flow = Flow::Members;
    bool hasOperands =
        decoder.hasSources(4) || decoder.hasResultAndOperands({2, 1, 1, 1, 1});
    return mode && decoder.take("b32") && hasOperands ? shuffle : nullptr;
  }

  if (decoder.target.capability < 90)
    return nullptr;
  if (decoder.takeOpcode("elect.sync")) {
    instruction.flow = Flow::Members;
    return decoder.hasResultAndOperands({2, 1}) ? elect : nullptr;
  }
  if (decoder.takeOpcode("fence.proxy.async")) {
    if (decoder.take("global"))
      return doNothing;
    decoder.takeShared();
    return fenceProxy;
  }
  if (decoder.takeOpcode("fence.mbarrier_init.release.cluster"))
    return doNothing;
  if (decoder.target.isSpecific && decoder.takeOpcode("setmaxnreg") &&
      decoder.takeOneOf({"inc", "dec"}))
    return decoder.takeOpcode("sync.aligned.u32") ? doNothing : nullptr;
  return nullptr;
}
