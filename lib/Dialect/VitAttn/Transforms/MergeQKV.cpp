//===- MergeQKV.cpp - Merge projections of one input ----------------------===//
//
// The weights are concatenated at compile time and the users read slices of the
// one result, so merging costs nothing at run time. Projections that feed other
// ops stay apart: they can take an epilogue, or write an output in place.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_MERGEQKVPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

static bool isProjection(LinearOp op) {
  bool feedsProducts = true;
  forEachUseThroughViews(op, [&](OpOperand &use) {
    feedsProducts &= isa<AttentionOp, MatmulOp>(use.getOwner());
  });
  return feedsProducts && op.getEpilogue().empty() &&
         isWeight(op.getWeight()) && !getPanelWidth(op.getWeight()) &&
         (!op.getBias() || isWeight(op.getBias()));
}

/// Moves the ops that compute `weight` in front of `user`, unless they are
/// among the `earlier` ones. To ask the block would renumber it after every
/// move.
static void hoistWeight(Value weight, Operation *user,
                        DenseSet<Operation *> &earlier) {
  Operation *op = weight.getDefiningOp();
  if (!earlier.insert(op).second)
    return;
  for (Value operand : op->getOperands())
    hoistWeight(operand, user, earlier);
  op->moveBefore(user);
}

/// Concatenates weights along their last axis.
static Value concatenate(OpBuilder &builder, ArrayRef<Value> weights,
                         int64_t columns, Location loc) {
  Shape shape = getShape(weights.front());
  shape.back() = columns;
  return ConcatOp::create(builder, loc,
                          getTensorType(shape, builder.getF32Type()), weights,
                          /*axis=*/-1);
}

static void merge(RewriterBase &rewriter, MutableArrayRef<LinearOp> linears) {
  LinearOp first = linears.front();
  rewriter.setInsertionPoint(first);
  bool hasBias =
      llvm::any_of(linears, [](LinearOp op) { return op.getBias(); });
  SmallVector<Value> weights, biases;
  SmallVector<Type> partTypes;
  int64_t columns = 0;
  for (LinearOp op : linears) {
    int64_t width = op.getType().getShape().back();
    weights.push_back(op.getWeight());
    if (op.getBias())
      biases.push_back(op.getBias());
    else if (hasBias)
      biases.push_back(arith::ConstantOp::create(
          rewriter, op.getLoc(),
          rewriter.getZeroAttr(getTensorType({width}, rewriter.getF32Type()))));
    partTypes.push_back(op.getType());
    columns += width;
  }

  Value weight = concatenate(rewriter, weights, columns, first.getLoc());
  Value bias = hasBias ? concatenate(rewriter, biases, columns, first.getLoc())
                       : Value();
  Shape shape = getShape(first.getResult());
  shape.back() = columns;
  Value merged = LinearOp::create(rewriter, first.getLoc(),
                                  getTensorType(shape, rewriter.getF32Type()),
                                  first.getInput(), weight, bias, ValueRange());
  auto split =
      SplitOp::create(rewriter, first.getLoc(), partTypes, merged, /*axis=*/-1);
  for (auto [op, part] : llvm::zip_equal(linears, split.getParts()))
    rewriter.replaceOp(op, part);
}

namespace {
struct MergeQKVPass : vitattn::impl::MergeQKVPassBase<MergeQKVPass> {
  void runOnOperation() override {
    if (failed(verifyNamedGraph(getOperation())))
      return signalPassFailure();
    llvm::MapVector<Value, SmallVector<LinearOp>> byInput;
    for (LinearOp op : getOperation().getOps<LinearOp>())
      if (isProjection(op))
        byInput[op.getInput()].push_back(op);

    // A merged linear takes the place of the first of its parts.
    DenseSet<Operation *> earlier;
    Block::iterator next = getOperation().front().begin();
    byInput.remove_if(
        [](const auto &entry) { return entry.second.size() < 2; });
    for (SmallVector<LinearOp> &linears : llvm::make_second_range(byInput)) {
      for (; &*next != linears.front(); ++next)
        earlier.insert(&*next);
      for (LinearOp op : linears)
        for (Value weight : op->getOperands().drop_front())
          hoistWeight(weight, linears.front(), earlier);
    }

    IRRewriter rewriter(&getContext());
    for (SmallVector<LinearOp> &linears : llvm::make_second_range(byInput))
      merge(rewriter, linears);
  }
};
} // namespace
