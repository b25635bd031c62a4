//===- NarrowWeights.cpp - Compute only the weights read ------------------===//
//
// The weights are the largest tensor of a transformer, and most who ask for
// them want a summary.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_NARROWWEIGHTSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// mean over heads(weights) -> the attention's own average.
static LogicalResult averageInside(AttentionOp op, PatternRewriter &rewriter) {
  if (!op.getWeights() || op.getAveragedHeads())
    return failure();
  Operation *user = getOnlyUser(op.getWeights());
  if (isRegroup(user))
    user = getOnlyUser(user->getResult(0));
  auto mean = dyn_cast_if_present<ReduceOp>(user);
  if (!mean || mean.getKind() != Reduction::Mean)
    return failure();
  Shape shape = getShape(mean.getInput());
  int64_t axis = normalizeAxis(mean.getAxis(), mean);
  if (axis + 3 != llvm::size(shape) || !shape[axis].isConstant())
    return failure();

  Shape averaged{getElementCount(ArrayRef(shape).take_front(axis)),
                 shape[axis + 1], shape[axis + 2]};
  AttentionOp fused =
      op.rebuild(rewriter, op.getOperands(),
                 {op.getOutput().getType(),
                  getTensorType(averaged, rewriter.getF32Type())});
  fused.setAveragedHeads(shape[axis].getFactor());
  rewriter.replaceAllUsesWith(op.getOutput(), fused.getOutput());
  rewriter.replaceOp(mean, createView(rewriter, fused.getWeights(),
                                      Layout::getDense(getShape(mean))));
  return success();
}

/// one query's row(weights) -> the weights of an attention for that query.
static LogicalResult computeOneRow(AttentionOp op, PatternRewriter &rewriter) {
  if (!op.getWeights() || op.getAveragedHeads())
    return failure();
  auto view = dyn_cast_if_present<ViewOp>(getOnlyUser(op.getWeights()));
  Shape scores = op.getScoreShape();
  int64_t axis = llvm::size(scores) - 2;
  if (!view || scores[axis] == 1)
    return failure();

  // The view must list exactly that row's elements, in order.
  Layout layout = view.getLayout();
  int64_t query = layout.getOffset().estimate(1) / scores.back().getFactor();
  if (query >= scores[axis].getFactor())
    return failure();
  Layout row = Layout::getDense(scores).slice(axis, query, 1);
  if (layout.asMatrices(0, 0) != row.asMatrices(0, 0))
    return failure();

  GraphBuilder b(op.getLoc(), rewriter);
  auto takeRow = [&](Value tensor, ArrayRef<Extent> shape) {
    Layout whole = Layout::getDense(getShape(tensor)).broadcast(shape);
    return createView(b, tensor, whole.slice(llvm::size(shape) - 2, query, 1));
  };
  SmallVector<Value> operands{takeRow(op.getQuery(), getShape(op.getQuery())),
                              op.getKey(), op.getValue()};
  for (Value extra : op.getExtras())
    operands.push_back(takeRow(extra, scores));
  Shape output = getShape(op.getOutput());
  output[axis] = 1;
  AttentionOp single =
      op.rebuild(b, operands,
                 {getTensorType(output, b.getF32Type()),
                  getTensorType(row.getShape(), b.getF32Type())});
  rewriter.replaceOp(view, createView(b, single.getWeights(),
                                      Layout::getDense(layout.getShape())));
  return success();
}

namespace {
struct NarrowWeightsPass
    : vitattn::impl::NarrowWeightsPassBase<NarrowWeightsPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(averageInside).add(computeOneRow);
    AttentionOp::getCanonicalizationPatterns(patterns, &getContext());
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
