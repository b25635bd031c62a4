//===- AssignLayouts.cpp - Choose how results are stored ------------------===//
//
// A result is row-major, or stored in the order in which one of its users reads
// it. Each candidate is priced by what it does to the producer and to every
// user, and the cheapest wins. Lowering is correct with any choice: it copies
// where a kernel cannot follow a layout.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

// Relative costs, for one pass over the tensor.
static constexpr int kScatterCost = 6;
static constexpr int kCopyCost = 4;
static constexpr int kGatherCost = 2;
static constexpr int kSpreadCost = 1;

/// The shortest run of adjacent elements that is worth a vector access.
static constexpr int64_t kMinRun = 4;
/// Keys that span more elements than this no longer stay in the L1 cache.
static constexpr int64_t kMaxKeySpan = 8192;
/// The value that run-time sizes are taken to have.
static constexpr int64_t kTypicalSize = 256;

namespace {
/// An operand that reads a result, and its view of the row-major result.
struct Reader {
  OpOperand *use;
  Layout view;
};
} // namespace

static SmallVector<Reader> findReaders(Value result) {
  SmallVector<Reader> readers;
  forEachUseThroughViews(result, [&](OpOperand &use) {
    if (std::optional<Layout> view = getLayoutInRoot(use.get()))
      readers.push_back({&use, *view});
  });
  return readers;
}

static bool hasRuns(const Layout &layout) {
  if (layout.getRank() == 0)
    return true;
  const Dimension &columns = layout.getDimensions().back();
  return columns.isUniform() || columns.getRunLength(kMinRun) == kMinRun;
}

/// Returns true for keys or values that have other heads' data between them,
/// and too much of it to cache. Attention reads them once for each query tile.
static bool areSpreadOut(const Layout &layout) {
  ArrayRef<Step> rows = layout.getDimensions().end()[-2].getSteps();
  return !rows.empty() && rows.back().stride != layout.getShape().back() &&
         (rows.back().size * rows.back().stride).estimate(kTypicalSize) >
             kMaxKeySpan;
}

static int getCost(const Reader &reader, const Layout &storage,
                   bool groupsHeads) {
  std::optional<Layout> layout = reader.view.compose(storage);
  if (!layout || !canReadThrough(*reader.use, *layout))
    return kCopyCost;
  Operation *user = reader.use->getOwner();
  if (isa<func::ReturnOp>(user))
    return layout->isDense() ? 0 : kCopyCost;
  int cost = hasRuns(*layout) ? 0 : kGatherCost;
  if (auto attention = dyn_cast<AttentionOp>(user); attention && groupsHeads)
    if ((*reader.use == attention.getKeyMutable() ||
         *reader.use == attention.getValueMutable()) &&
        areSpreadOut(*layout))
      cost += kSpreadCost;
  return cost;
}

static void assignStorage(OpResult result, bool groupsHeads) {
  Shape shape = getShape(result);
  SmallVector<Reader> readers = findReaders(result);
  auto getTotalCost = [&](const Layout &storage) {
    int total = hasRuns(storage) ? 0 : kScatterCost;
    for (const Reader &reader : readers)
      total += getCost(reader, storage, groupsHeads);
    return total;
  };

  int best = getTotalCost(getStorage(result));
  for (const Reader &reader : readers) {
    std::optional<Layout> candidate = reader.view.invert(shape);
    if (best == 0 || !candidate)
      continue;
    if (int cost = getTotalCost(*candidate); cost < best) {
      best = cost;
      setStorage(result, *candidate);
    }
  }
}

namespace {
struct AssignLayoutsPass
    : vitattn::impl::AssignLayoutsPassBase<AssignLayoutsPass> {
  using Base::Base;
  void runOnOperation() override {
    FailureOr<TargetAttrInterface> target = getTarget(getOperation());
    if (failed(target) || failed(verifyNamedGraph(getOperation())))
      return signalPassFailure();
    for (auto op : getOperation().getOps<GraphOpInterface>())
      if (!isa<ViewOpInterface, ConcatOp>(*op) && !isWeight(op->getResult(0)))
        for (OpResult result : op->getResults())
          assignStorage(result, groupHeads && target->prefersGroupedHeads());
  }
};
} // namespace
