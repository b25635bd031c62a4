//===- Decompose.cpp - Undo fusion ----------------------------------------===//
//
// Each fused op is rewritten as the formula in its description.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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

static Value createNaNGuard(OpBuilder &builder, Value tensor) {
  Location loc = tensor.getLoc();
  return createElementwise(
      builder, loc, tensor.getType(), tensor, [&](ValueRange x) -> Value {
        Value zero =
            arith::ConstantOp::create(builder, loc, builder.getF32FloatAttr(0));
        Value isNaN = arith::CmpFOp::create(
            builder, loc, arith::CmpFPredicate::UNO, x[0], x[0]);
        return arith::SelectOp::create(builder, loc, isNaN, zero, x[0]);
      });
}

static LogicalResult decomposeAttention(AttentionOp op,
                                        PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Shape shape = op.getScoreShape();
  Type type = getTensorType(shape, rewriter.getF32Type());

  // The values alone may supply a leading dimension of the scores.
  Layout query = Layout::getDense(getShape(op.getQuery()));
  shape.back() = query.getShape().back();
  Value scores = MatmulOp::create(
      rewriter, loc, type,
      createView(rewriter, op.getQuery(), query.broadcast(shape)), op.getKey(),
      /*transpose_rhs=*/true);
  scores = ScaleOp::create(rewriter, loc, type, scores, op.getScaleAttr());
  scores = applyRegion(rewriter, op.getScores(), scores, op.getExtras());
  Value weights = SoftmaxOp::create(rewriter, loc, type, scores, /*axis=*/-1);
  if (op.getZeroNanRows())
    weights = createNaNGuard(rewriter, weights);
  Value output = MatmulOp::create(rewriter, loc, op.getOutput().getType(),
                                  weights, op.getValue());
  rewriter.replaceOp(
      op, ArrayRef<Value>{output, weights}.take_front(op.getNumResults()));
  return success();
}

static LogicalResult decomposeLinear(LinearOp op, PatternRewriter &rewriter) {
  auto pack = op.getWeight().getDefiningOp<PackOp>();
  if (!pack && op.getEpilogue().empty())
    return failure();
  Value product = LinearOp::create(
      rewriter, op.getLoc(), op.getType(), op.getInput(),
      pack ? pack.getInput() : op.getWeight(), op.getBias(), ValueRange());
  rewriter.replaceOp(
      op, applyRegion(rewriter, op.getEpilogue(), product, op.getExtras()));
  return success();
}

namespace {
struct DecomposePass : vitattn::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(decomposeAttention).add(decomposeLinear);
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
