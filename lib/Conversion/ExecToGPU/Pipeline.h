//===- Pipeline.h - Loads that run ahead of the products --------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOGPU_PIPELINE_H
#define VITATTN_LIB_CONVERSION_EXECTOGPU_PIPELINE_H

#include "Matrix.h"
#include "SharedTile.h"

namespace mlir::vitattn::device {

/// A part of a matrix to bring into shared memory, with zeros past its ends.
struct Transfer {
  SharedTile to;
  Matrix from;
  Span rows, columns;
};

using Transfers = SmallVector<Transfer, 0>;

/// A loop whose operands arrive in shared memory several steps early. Each goes
/// by the best means that its layout allows: TMA, `cp.async`, or through
/// registers, which also converts it.
class Pipeline {
public:
  /// How the steps read their operands.
  enum class Reader : uint8_t {
    Warps,
    Warpgroups,
    /// A step's `wgmma` is still running while the next step starts.
    OverlappingWarpgroups,
  };

  /// Reserves shared memory, so it should come after the tiles.
  Pipeline(ThreadBlock &b, int64_t stages, Reader reader);

  using Fetch = function_ref<Transfers(Int step, Int stage)>;
  using Compute = function_ref<void(Int step, Int stage)>;

  /// Calls `compute` for each step, once what `fetch` lists for it is there.
  /// The `resident` transfers arrive with the first step. If `computeLast` is
  /// given, the last step is emitted apart and calls that.
  void run(Int steps, const Transfers &resident, Fetch fetch, Compute compute,
           Compute computeLast = nullptr);

private:
  void issue(const Transfers &transfers, Int stage);
  void commit();
  Int advance(Int stage, int64_t distance) const;

  ThreadBlock &b;
  int64_t stages;
  Reader reader;
  /// One `mbarrier` for each stage, which its TMA copies complete.
  Pointer barriers;
  /// The next stage to read, and the phase that its barrier is in.
  Pointer nextStage, phase;
  bool usesTMA = false, usesThreads = false;
};

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_PIPELINE_H
