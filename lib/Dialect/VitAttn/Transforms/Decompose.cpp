//===- Decompose.cpp - Undo fusion ----------------------------------------===//
//
// Each fused op is rewritten as the formula in its description.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// Applies a fused region to `tensor` as an elementwise op of its own.
static Value applyRegion(OpBuilder &builder, Region &region, Value tensor,
                         ValueRange extras) {
  if (region.empty())
    return tensor;
  SmallVector<Value> inputs{tensor};
  llvm::append_range(inputs, extras);
  return createElementwise(builder, tensor.getLoc(), tensor.getType(), inputs,
                           [&](ValueRange arguments) {
                             return inlineScalarRegion(builder, region,
                                                       arguments);
                           });
}

static void decomposeAttention(AttentionOp op, RewriterBase &rewriter) {
  GraphBuilder b(op.getLoc(), rewriter);
  // The values alone may supply a leading dimension of the scores.
  Shape shape = op.getScoreShape();
  shape.back() = getShape(op.getQuery()).back();
  Value query = b.broadcast(op.getQuery(), shape);
  Value scores = b.scale(b.matmul(query, op.getKey(), /*transposeRhs=*/true),
                         op.getScale().convertToFloat());
  Value weights =
      b.softmax(applyRegion(b, op.getScores(), scores, op.getExtras()));
  if (op.getZeroNanRows())
    weights = b.zeroNaNs(weights);
  Value output = b.matmul(weights, op.getValue());

  if (std::optional<int64_t> heads = op.getAveragedHeads()) {
    Shape mean = getShape(op.getWeights());
    weights = b.reshape(weights, {mean[0], *heads, mean[1], mean[2]});
    weights = b.reshape(b.reduce(weights, 1, Reduction::Mean), mean);
  }
  rewriter.replaceOp(
      op, ArrayRef<Value>{output, weights}.take_front(op.getNumResults()));
}

template <typename Op>
static LogicalResult decomposeEpilogue(Op op, PatternRewriter &rewriter) {
  if (op.getEpilogue().empty())
    return failure();
  auto plain = cast<Op>(rewriter.cloneWithoutRegions(*op));
  plain.getExtrasMutable().clear();
  rewriter.replaceOp(
      op, applyRegion(rewriter, op.getEpilogue(), plain, op.getExtras()));
  return success();
}

static LogicalResult unpack(PackOp op, PatternRewriter &rewriter) {
  rewriter.replaceOp(op, op.getInput());
  return success();
}

namespace {
struct DecomposePass : vitattn::impl::DecomposePassBase<DecomposePass> {
  using Base::Base;
  void runOnOperation() override {
    FailureOr<TargetAttrInterface> target = getTarget(getOperation());
    if (failed(target) || failed(verifyNamedGraph(getOperation())))
      return signalPassFailure();
    std::optional<int64_t> limit =
        onlyUnsupported ? target->getMaxHeadSize() : headsAbove.getValue();
    for (AttentionOp op :
         llvm::make_early_inc_range(getOperation().getOps<AttentionOp>())) {
      IRRewriter rewriter(op);
      if (limit && op.hasHeadsAbove(*limit))
        decomposeAttention(op, rewriter);
    }
    if (limit != 0)
      return;
    RewritePatternSet patterns(&getContext());
    patterns.add(decomposeEpilogue<LinearOp>)
        .add(decomposeEpilogue<LayerNormOp>)
        .add(unpack);
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
