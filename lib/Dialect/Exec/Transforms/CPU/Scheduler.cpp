//===- Scheduler.cpp - A model of tasks and tiles on a CPU ----------------===//
//
// A task starts as large as the caches allow, and shrinks until there are
// enough tasks to keep many threads evenly busy, or until it would be too small
// to be worth claiming.
//
//===----------------------------------------------------------------------===//

#include "Scheduler.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

static constexpr int64_t kFloatBytes = sizeof(float);
static constexpr int64_t kWantedTasks = 48;
/// About a microsecond of work, in multiply-adds and in elements moved.
static constexpr int64_t kMinTaskWork = 50'000;
static constexpr int64_t kTaskElements = 8192;

/// Returns a dimension's size. A run-time size is taken to be large for the
/// caches' sake, but not so large that the model counts on many tasks.
static int64_t estimateSize(const Dimension &dimension) {
  constexpr int64_t kTypicalSize = 192;
  Extent size = dimension.getSize();
  return size.isConstant() ? size.getFactor()
                           : std::max(size.getFactor(), kTypicalSize);
}

namespace {
/// One dimension of a kernel, cut into tasks of whole tiles.
struct Cut {
  Cut(int64_t size, int64_t tile, int64_t limit)
      : size(size), tile(tile),
        tiles(std::clamp<int64_t>(limit / tile, 1,
                                  llvm::divideCeilSigned(size, tile))) {}

  int64_t getTaskSize() const { return tiles * tile; }
  int64_t getTaskCount() const {
    return llvm::divideCeilSigned(size, getTaskSize());
  }
  /// Makes the tasks smaller, unless that takes them below `minimum`.
  bool shrink(int64_t minimum) {
    int64_t fewer = tiles * 3 / 4;
    if (fewer == 0 || fewer * tile < minimum)
      return false;
    tiles = fewer;
    return true;
  }

  int64_t size, tile, tiles;
};
} // namespace

// A task sweeps its rows over its panels of the right operand. The panels must
// stay in L2 during the task, and the rows should stay there for the next one.
// The depth is never cut: a whole sum in registers measures faster than partial
// sums that would keep a panel in L1.
CPUScheduleAttr CPUScheduler::schedule(exec::MatmulOp op) const {
  // Each weight that comes from memory should serve about this many rows.
  constexpr int64_t kRowsPerFetch = 96;

  Layout result = op.getResult();
  int64_t batch = result[Batch].getSize().getFactor();
  int64_t depth = estimateSize(op.getLhs()[Columns]);
  int64_t width = estimateSize(result[Columns]);
  int64_t tileColumns =
      op.getPacked() ? op.getPacked()->getWidth() : cpu.getTileColumns(width);
  // Panels that were made for another CPU may not fill this one's vectors.
  if (tileColumns % cpu.lanes != 0) {
    CPU shorter = cpu;
    shorter.lanes = std::gcd(tileColumns, cpu.lanes);
    return CPUScheduler(shorter, context).schedule(op);
  }
  int64_t l2Lines =
      cpu.l2Bytes / (depth * getFactorFormat(op).getEntryBits() / 8);

  // Packing at run time costs as much as a few row tiles do.
  bool hasPanels = op.getPacked() || op.getFormat();
  int64_t minRows = hasPanels ? kRowsPerFetch : 2 * kRowsPerFetch;
  int64_t maxRows = std::max(l2Lines * 5 / 8, minRows * 9 / 8);
  Cut columns(width, getColumnUnit(op, tileColumns), l2Lines / 3);
  if (FormatAttr format = getResultFormat(op);
      format && op.needsSlabs(format, cpu.l2Bytes)) {
    minRows = kRowsPerFetch / 2;
    maxRows = std::max(cpu.l2Bytes / 2 / (columns.getTaskSize() * kFloatBytes),
                       minRows);
  }
  Cut rows(estimateSize(result[Rows]),
           cpu.getTileRows(tileColumns, getFactorFormat(op).getPaired()),
           maxRows);

  // When all the weights stay in L2, cutting rows costs nothing, and it leaves
  // each thread with the rows that it has in the next kernel too.
  if (hasPanels && width <= l2Lines / 2)
    minRows = 1;
  while (batch * rows.getTaskCount() * columns.getTaskCount() < kWantedTasks &&
         rows.getTaskSize() * columns.getTaskSize() * depth > kMinTaskWork &&
         (rows.shrink(minRows) || columns.shrink(1)))
    ;
  return CPUScheduleAttr::get(context, cpu.lanes, rows.tile, tileColumns,
                              rows.getTaskSize(), columns.getTaskSize());
}

// A task applies one block of keys and values, which stays in L2, to each of
// its query tiles. A tile's scores for the block stay in L1.
CPUScheduleAttr CPUScheduler::schedule(exec::AttentionOp op) const {
  // Each key that comes from beyond L2 should serve at least this many queries.
  constexpr int64_t kQueriesPerFetch = 64;
  // One integer sum covers a block of keys.
  int64_t maxConverted = getFactorFormat(op).hasBytes() ? kMaxKeysInBytes : 256;

  Layout output = op.getOutput();
  int64_t batch = output[Batch].getSize().getFactor() / op.getAveragedHeads();
  int64_t queryCount = estimateSize(output[Rows]);
  int64_t keyCount = estimateSize(op.getKey()[Rows]);
  int64_t tileColumns = cpu.getTileColumns(queryCount);
  // Blocks are whole tiles and whole vectors, which pairs' odd tiles would make
  // too large.
  int64_t tileRows =
      getFactorFormat(op).getPaired()
          ? int64_t(std::bit_floor(
                uint64_t(cpu.getTileRows(tileColumns, /*isPaired=*/true))))
          : cpu.getTileRows(tileColumns);
  int64_t headBytes = kFloatBytes * (estimateSize(op.getKey()[Columns]) +
                                     estimateSize(output[Columns]));

  Cut keys(keyCount, op.getKeyUnit(cpu.lanes, tileRows),
           std::min({cpu.l1Bytes / 2 / (tileColumns * kFloatBytes),
                     cpu.l2Bytes / 4 / headBytes,
                     op.getFormat() ? maxConverted : INT64_MAX}));

  // Returned weights wait until their row's sum is known, in L2 if they fit.
  int64_t queryBytes =
      headBytes + (op.getWeightsAttr() ? keyCount * kFloatBytes : 0);
  Cut queries(queryCount, tileColumns,
              std::max(kQueriesPerFetch, cpu.l2Bytes / 4 / queryBytes));
  while (batch * queries.getTaskCount() < kWantedTasks && queries.shrink(1))
    ;
  return CPUScheduleAttr::get(context, cpu.lanes, tileRows, tileColumns,
                              keys.getTaskSize(), queries.getTaskSize());
}

CPUScheduleAttr CPUScheduler::scheduleHeads(exec::AttentionOp op) const {
  // Each task finds the keys' direction anew, and a few blocks repay that.
  constexpr int64_t kKeysPerTask = 512;

  CPUScheduleAttr reader = op.getScheduleAttr();
  Layout key = op.getKey();
  Cut keys(estimateSize(key[Rows]), reader.getTaskRows(), kKeysPerTask);
  while (key[Batch].getSize().getFactor() * keys.getTaskCount() <
             kWantedTasks / 4 &&
         keys.shrink(1))
    ;
  return CPUScheduleAttr::get(context, reader.getLanes(), keys.tile,
                              reader.getTileColumns(), keys.getTaskSize(),
                              reader.getTileColumns());
}

CPUScheduleAttr CPUScheduler::schedule(KernelOpInterface op) const {
  if (auto matmul = dyn_cast<exec::MatmulOp>(*op))
    return schedule(matmul);
  if (auto attention = dyn_cast<exec::AttentionOp>(*op))
    return schedule(attention);

  // The other kernels wait for memory, so a task is just a run of elements.
  Layout input = op.getLayouts().front();
  int64_t height = estimateSize(input[Rows]),
          width = estimateSize(input[Columns]);
  // A task takes the whole of a dimension that is reduced.
  int64_t mostColumns = width + cpu.lanes;
  if (isa<MapOp, exec::ReduceOp>(op))
    mostColumns = kTaskElements / (isa<MapOp>(op) ? kRowGroup : height);
  Cut columns(width, cpu.lanes, mostColumns);
  Cut rows(height, kRowGroup, kTaskElements / columns.getTaskSize());
  return CPUScheduleAttr::get(context, cpu.lanes, rows.tile, columns.tile,
                              rows.getTaskSize(), columns.getTaskSize());
}
