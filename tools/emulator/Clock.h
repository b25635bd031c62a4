//===- Clock.h - What happens before what -----------------------*- C++ -*-===//
//
// Each warp counts its own epochs, and starts a new one whenever some of its
// lanes synchronize or fence. A vector clock says, for every thread of the
// block, up to which epoch its accesses are known to be over.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_TOOLS_EMULATOR_CLOCK_H
#define VITATTN_TOOLS_EMULATOR_CLOCK_H

#include "Program.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <bit>

namespace mlir::vitattn::emulator {

template <typename Function>
void forEachLane(LaneMask mask, Function function) {
  for (; mask; mask &= mask - 1)
    function(unsigned(std::countr_zero(mask)));
}

/// The epochs that the lanes of one warp are known to have finished.
struct Progress {
  Lanes<uint32_t> lanes{};
  /// A lower bound of `lanes`, which settles most questions, and their maximum.
  uint32_t all = 0, any = 0;

  void advance(LaneMask mask, uint32_t epoch);
  void join(const Progress &other);
  bool covers(LaneMask mask, uint32_t epoch) const {
    bool isCovered = true;
    if (all < epoch)
      forEachLane(mask,
                  [&](unsigned lane) { isCovered &= lanes[lane] >= epoch; });
    return isCovered;
  }
};

struct Clock {
  struct Entry {
    Progress finished;
    /// The part of `finished` that a proxy fence has followed.
    Progress fenced;
  };
  std::vector<Entry> warps;
  /// For each mbarrier, how many of its phases are complete.
  llvm::SmallVector<uint32_t> phases;

  void reset(size_t warpCount);
  void join(const Clock &other);
  uint32_t getPhases(unsigned barrier) const {
    return barrier < phases.size() ? phases[barrier] : 0;
  }
};

/// The clocks of one warp's lanes. Lanes that know the same share a clock, and
/// nearly always that is all of them.
class WarpClocks {
public:
  struct View {
    LaneMask lanes = kAllLanes;
    Clock clock;
  };

  void reset(unsigned warp, size_t warpCount);
  uint32_t getEpoch() const { return epoch; }
  llvm::ArrayRef<View> getViews() const { return views; }

  /// Adds what the lanes have done and know to `clock`.
  void release(LaneMask mask, Clock &clock);
  /// Tells the lanes what `clock` knows.
  void acquire(LaneMask mask, const Clock &clock);
  /// Orders the lanes with each other.
  void synchronize(LaneMask mask);
  /// Shows what the lanes have done and know to the asynchronous proxy.
  void fenceProxy(LaneMask mask);

private:
  /// Gives the lanes clocks that no others share, and updates those.
  void update(LaneMask mask, llvm::function_ref<void(Clock &)> change);
  /// Makes the lanes share one clock, with all that they know, and returns it.
  Clock &merge(LaneMask mask);

  llvm::SmallVector<View, 2> views;
  unsigned index = 0;
  uint32_t epoch = 1;
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_CLOCK_H
