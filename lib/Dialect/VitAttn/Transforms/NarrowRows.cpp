//===- NarrowRows.cpp - Compute only the rows that are read ---------------===//
//
// A classifier reads one token of the last block. The ops are visited once,
// last to first. If only views read an op's result, and they stay within a
// window of its rows, the op is rebuilt for that window and reads its own
// operands through views, which passes the demand on. Keys and values are read
// whole, so it ends there.
//
// A projection of which only the queries are narrow is first cut in two by its
// columns.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_NARROWROWSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// Saving less than this would not pay for taking a layer's projections apart.
static constexpr double kMaxShare = 0.5;
/// The value that run-time sizes are taken to have.
static constexpr int64_t kTypicalSize = 256;

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

namespace {
/// Of each `period` consecutive indices, the `size` that start at `begin`. The
/// class tokens are such a window whether the batch or the tokens come first.
struct Window {
  Extent period, begin, size;

  /// Returns the part of all indices that lies in the window.
  double getShare() const {
    return double(size.estimate(kTypicalSize)) /
           double(period.estimate(kTypicalSize));
  }
  /// Turns a window of rows of `width` into one of their elements.
  Window inElements(const Extent &width) const {
    return {period * width, begin * width, size * width};
  }
  Extent countPeriods(const Extent &count) const {
    return count.divide(period).value_or(0);
  }
  /// Returns the window's elements of a row-major tensor, as one of `shape`.
  std::optional<Layout> select(ArrayRef<Extent> shape) const {
    Extent periods = getElementCount(shape).divide(size).value_or(0);
    return Layout::getDense(shape).compose(
        Layout({Dimension(periods, period), Dimension(size, 1)}, begin));
  }
  /// Returns where `count` elements lie once only the window's are stored.
  Layout getStorage(const Extent &count) const {
    return Layout({Dimension(countPeriods(count), size), Dimension(period, 1)},
                  begin * -1);
  }
};
} // namespace

static std::optional<Extent> getOnlyTerm(const ExtentSum &sum) {
  if (sum.getTerms().size() > 1)
    return std::nullopt;
  return sum.isZero() ? Extent(0) : sum.getTerms().front();
}

static ExtentSum subtract(const Extent &lhs, const Extent &rhs) {
  return ExtentSum(lhs) -= rhs;
}

/// Returns the smallest window of `period` that holds all of `indices`.
static std::optional<Window> enclose(ArrayRef<Layout> indices,
                                     const Extent &period) {
  Extent begin = period, end = 0;
  for (const Layout &layout : indices) {
    ExtentSum reach = layout.getOffset();
    reach += 1;
    Dimension all = layout.join(0, layout.getRank());
    for (const Step &step : all.getSteps()) {
      if (!step.stride.divide(period)) {
        reach += step.size * step.stride;
        reach -= step.stride;
      }
    }
    std::optional<Extent> low = getOnlyTerm(layout.getOffset()),
                          high = getOnlyTerm(reach);
    if (!low || !high || !subtract(period, *high).isNonNegative())
      return std::nullopt;
    // Run-time sizes may leave two bounds unordered.
    if (!subtract(*low, begin).isNonNegative())
      begin = subtract(begin, *low).isNonNegative() ? *low : 0;
    if (!subtract(end, *high).isNonNegative())
      end = subtract(*high, end).isNonNegative() ? *high : period;
  }
  std::optional<Extent> size = getOnlyTerm(subtract(end, begin));
  return size ? std::optional(Window{period, begin, *size}) : std::nullopt;
}

/// Returns the window with the least share of `count` that holds `indices`.
static std::optional<Window> findWindow(ArrayRef<Layout> indices,
                                        const Extent &count) {
  std::optional<Window> best = enclose(indices, count);
  Dimension all = indices.front().join(0, indices.front().getRank());
  for (const Step &step : all.getSteps()) {
    if (step.stride == 0 || !count.divide(step.stride))
      continue;
    std::optional<Window> window = enclose(indices, step.stride);
    if (window && (!best || window->getShare() < best->getShare()))
      best = window;
  }
  return best;
}

//===----------------------------------------------------------------------===//
// Readers
//===----------------------------------------------------------------------===//

namespace {
/// Views of one tensor, with the rows and the columns that each reads.
struct Readers {
  SmallVector<ViewOp> views;
  SmallVector<Layout> rows, columns;

  LogicalResult add(Operation *user) {
    auto view = dyn_cast<ViewOp>(user);
    if (!view)
      return failure();
    Shape shape = getShape(view.getInput());
    std::optional<Layout> row = getRowIndices(view.getLayout(), shape),
                          column = getColumnIndices(view.getLayout(), shape);
    if (!row || !column)
      return failure();
    views.push_back(view);
    rows.push_back(*row);
    columns.push_back(*column);
    return success();
  }
};

/// How an op is rebuilt for a window of its result. Planning can fail and
/// changes nothing; applying cannot fail.
class Narrowing {
public:
  /// The new result has `shape`, and holds the elements in `window`.
  Narrowing(Operation *op, const Window &window, ArrayRef<Extent> shape,
            ArrayRef<ViewOp> readers)
      : op(op), shape(shape) {
    Layout storage =
        window.getStorage(getElementCount(getShape(op->getResult(0))));
    for (ViewOp reader : readers) {
      std::optional<Layout> layout = reader.getLayout().compose(storage);
      if (admit(layout, shape))
        readerViews.emplace_back(reader, layout.value_or(Layout()));
    }
  }

  /// Keeps `window` of an operand that is broadcast to `whole`, as `part`.
  void narrowOperand(OpOperand &use, ArrayRef<Extent> whole,
                     const Window &window, ArrayRef<Extent> part) {
    Shape own = getShape(use.get());
    std::optional<Layout> layout = window.select(part);
    if (layout)
      layout = layout->compose(Layout::getDense(own).broadcast(whole));
    if (admit(layout, own))
      operandViews.emplace_back(use.getOperandNumber(),
                                layout.value_or(Layout()));
  }

  bool isPossible() const { return isStrided; }

  void apply(RewriterBase &rewriter) const {
    rewriter.setInsertionPoint(op);
    SmallVector<Value> operands(op->getOperands());
    for (const auto &[index, layout] : operandViews)
      operands[index] = createView(rewriter, operands[index], layout);
    Operation *narrow = rewriter.clone(*op);
    narrow->setOperands(operands);
    // A storage that was chosen for the whole result no longer fits.
    narrow->setDiscardableAttrs(ArrayRef<NamedAttribute>());
    Value result = narrow->getResult(0);
    result.setType(getTensorType(shape, getElementTypeOrSelf(result)));
    for (const auto &[reader, layout] : readerViews)
      rewriter.replaceOp(reader, createView(rewriter, result, layout));
  }

private:
  bool admit(const std::optional<Layout> &layout, ArrayRef<Extent> source) {
    return isStrided &= layout && layout->fitsIn(getElementCount(source));
  }

  Operation *op;
  Shape shape;
  SmallVector<std::pair<ViewOp, Layout>> readerViews;
  SmallVector<std::pair<unsigned, Layout>> operandViews;
  bool isStrided = true;
};
} // namespace

//===----------------------------------------------------------------------===//
// Rewrites
//===----------------------------------------------------------------------===//

static Shape withWidth(Shape shape, const Extent &width) {
  shape.back() = width;
  return shape;
}

/// Returns the window of rows that is worth computing alone, if there is one.
static std::optional<Window> findFewRows(Operation *op, ArrayRef<Layout> rows) {
  Shape shape = getShape(op->getResult(0));
  // Each matrix of queries must keep its own keys.
  std::optional<Window> window =
      isa<AttentionOp>(op)
          ? enclose(rows, shape.end()[-2])
          : findWindow(rows, getElementCount(ArrayRef(shape).drop_back()));
  return window && window->getShare() <= kMaxShare ? window : std::nullopt;
}

/// Returns the width of the rows that `use` supplies, one for each row of the
/// result, or nothing if all rows share the operand.
static std::optional<Extent> getRowWidth(OpOperand &use) {
  Operation *op = use.getOwner();
  Shape shape = getShape(use.get());
  if (shape.size() < 2)
    return std::nullopt;
  unsigned index = use.getOperandNumber();
  if (index == 0 && isa<LinearOp, AttentionOp>(op))
    return shape.back();
  if (auto attention = dyn_cast<AttentionOp>(op))
    return index < 3 ? std::nullopt
                     : std::optional(attention.getScoreShape().back());
  if (isa<LinearOp>(op) && index == 1)
    return std::nullopt;
  return getShape(op->getResult(0)).back();
}

static LogicalResult narrowRows(RewriterBase &rewriter, Operation *op) {
  Readers readers;
  for (OpOperand &use : op->getUses())
    if (failed(readers.add(use.getOwner())))
      return failure();
  std::optional<Window> rows = findFewRows(op, readers.rows);
  if (!rows)
    return failure();

  Shape whole = getShape(op->getResult(0)), part = whole;
  if (rows->period != whole.end()[-2])
    part = {rows->countPeriods(getElementCount(ArrayRef(whole).drop_back())),
            rows->period, whole.back()};
  part.end()[-2] = rows->size;
  Narrowing narrowing(op, rows->inElements(whole.back()), part, readers.views);
  for (OpOperand &use : op->getOpOperands())
    if (std::optional<Extent> width = getRowWidth(use))
      narrowing.narrowOperand(use, withWidth(whole, *width),
                              rows->inElements(*width),
                              withWidth(part, *width));
  if (!narrowing.isPossible())
    return failure();
  narrowing.apply(rewriter);
  return success();
}

/// Gives the columns of which few rows are read a linear of their own.
static void splitColumns(RewriterBase &rewriter, LinearOp op) {
  if (!op.getEpilogue().empty() || getPanelWidth(op.getWeight()))
    return;
  std::array<Readers, 2> groups;
  for (Operation *user : op->getUsers()) {
    Readers alone;
    if (failed(alone.add(user)) ||
        failed(groups[findFewRows(op, alone.rows).has_value()].add(user)))
      return;
  }

  Shape whole = getShape(op.getResult());
  SmallVector<Narrowing, 2> halves;
  double share = 0;
  for (const Readers &group : groups) {
    std::optional<Window> columns =
        group.views.empty() ? std::nullopt
                            : findWindow(group.columns, whole.back());
    if (!columns)
      return;
    share += columns->getShare();
    Extent width = columns->countPeriods(whole.back()) * columns->size;
    Narrowing &half =
        halves.emplace_back(op, *columns, withWidth(whole, width), group.views);
    for (OpOperand &use : op->getOpOperands().drop_front())
      half.narrowOperand(use, getShape(use.get()), *columns,
                         withWidth(getShape(use.get()), width));
  }
  // Halves that overlap would store weights twice.
  if (float(share) <= 1 &&
      llvm::all_of(halves, std::mem_fn(&Narrowing::isPossible)))
    for (const Narrowing &half : halves)
      half.apply(rewriter);
}

/// Returns true if each row of the op's one result needs only that row of some
/// operands, and the whole of the others.
static bool worksByRows(Operation *op) {
  return (isPointwise(op) || isa<LinearOp, LayerNormOp, AttentionOp>(op)) &&
         op->getNumResults() == 1 && getShape(op->getResult(0)).size() >= 2 &&
         !isWeight(op->getResult(0));
}

namespace {
struct NarrowRowsPass : vitattn::impl::NarrowRowsPassBase<NarrowRowsPass> {
  void runOnOperation() override {
    if (failed(verifyNamedGraph(getOperation())))
      return signalPassFailure();
    // New ops come before the old one, and so are visited next. Dead ones go at
    // once, or they would count as readers.
    IRRewriter rewriter(&getContext());
    for (Operation *op = &getOperation().front().back(); op;) {
      if (worksByRows(op) && !op->use_empty() &&
          failed(narrowRows(rewriter, op)) && isa<LinearOp>(op))
        splitColumns(rewriter, cast<LinearOp>(op));
      Operation *visited = std::exchange(op, op->getPrevNode());
      if (isOpTriviallyDead(visited))
        rewriter.eraseOp(visited);
    }
  }
};
} // namespace
