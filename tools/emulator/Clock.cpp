//===- Clock.cpp - What happens before what -------------------------------===//

#include "Clock.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"

using namespace mlir::vitattn::emulator;

void Progress::advance(LaneMask mask, uint32_t epoch) {
  any = epoch;
  if (mask == kAllLanes)
    lanes.fill(all = epoch);
  else
    forEachLane(mask, [&](unsigned lane) { lanes[lane] = epoch; });
}

void Progress::join(const Progress &other) {
  if (other.any <= all)
    return;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    lanes[lane] = std::max(lanes[lane], other.lanes[lane]);
  all = std::max(all, other.all);
  any = std::max(any, other.any);
}

void Clock::reset(size_t warpCount) {
  warps.assign(warpCount, {});
  phases.clear();
}

void Clock::join(const Clock &other) {
  for (auto [mine, theirs] : llvm::zip(warps, other.warps)) {
    mine.finished.join(theirs.finished);
    mine.fenced.join(theirs.fenced);
  }
  phases.resize(std::max(phases.size(), other.phases.size()));
  for (auto [mine, theirs] : llvm::zip(phases, other.phases))
    mine = std::max(mine, theirs);
}

void WarpClocks::reset(unsigned warp, size_t warpCount) {
  index = warp;
  epoch = 1;
  views.resize(1);
  views.front().lanes = kAllLanes;
  views.front().clock.reset(warpCount);
}

void WarpClocks::update(LaneMask mask,
                        llvm::function_ref<void(Clock &)> change) {
  for (size_t view = 0, count = views.size(); view < count; ++view) {
    LaneMask lanes = views[view].lanes;
    if (!(lanes & mask))
      continue;
    if (lanes & ~mask)
      views.push_back({lanes & ~mask, views[view].clock});
    views[view].lanes &= mask;
    change(views[view].clock);
  }
}

Clock &WarpClocks::merge(LaneMask mask) {
  update(mask, [](Clock &) {});
  auto isMerged = [&](const View &view) { return view.lanes & mask; };
  View *first = llvm::find_if(views, isMerged);
  for (const View &view : llvm::make_range(first + 1, views.end()))
    if (isMerged(view))
      first->clock.join(view.clock);
  first->lanes = mask;
  views.erase(std::remove_if(first + 1, views.end(), isMerged), views.end());
  return first->clock;
}

void WarpClocks::release(LaneMask mask, Clock &clock) {
  for (const View &view : views)
    if (view.lanes & mask)
      clock.join(view.clock);
  clock.warps[index].finished.advance(mask, epoch++);
}

void WarpClocks::acquire(LaneMask mask, const Clock &clock) {
  update(mask, [&](Clock &own) { own.join(clock); });
}

void WarpClocks::synchronize(LaneMask mask) {
  merge(mask).warps[index].finished.advance(mask, epoch++);
}

void WarpClocks::fenceProxy(LaneMask mask) {
  update(mask, [&](Clock &own) {
    for (Clock::Entry &entry : own.warps)
      entry.fenced.join(entry.finished);
    own.warps[index].fenced.advance(mask, epoch);
  });
  ++epoch;
}
