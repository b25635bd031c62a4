//===- FoldScales.cpp - Move scales to where they are free ----------------===//
//
// Models scale the queries, the scores, or both queries and keys. Moving each
// scale past the product leaves one spelling for attention fusion to match.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_FOLDSCALESPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// A scale beyond this, or below its inverse, is there to bring a tensor into
/// range. Without it the tensor, or with it a weight, might not fit in f16.
static constexpr float kMaxFactor = 256;

static bool isModerate(ScaleOp scale) {
  float size = std::abs(scale.getFactor().convertToFloat());
  return size >= 1 / kMaxFactor && size <= kMaxFactor;
}

/// If `operand` is a view of a scale, makes it the same view of the unscaled
/// tensor and returns the scale.
static ScaleOp takeScale(PatternRewriter &rewriter, OpOperand &operand) {
  auto scale = getViewRoot(operand.get()).getDefiningOp<ScaleOp>();
  if (!scale || isWeight(scale) || !isModerate(scale))
    return {};
  SmallVector<Layout> layouts;
  for (Value tensor = operand.get(); tensor != scale;
       tensor = tensor.getDefiningOp()->getOperand(0))
    layouts.push_back(getViewLayout(tensor).value_or(Layout()));
  Value unscaled = scale.getInput();
  for (const Layout &layout : llvm::reverse(layouts))
    unscaled = createView(rewriter, unscaled, layout);
  rewriter.modifyOpInPlace(operand.getOwner(), [&] { operand.set(unscaled); });
  return scale;
}

static ScaleOp cloneScale(OpBuilder &builder, ScaleOp scale, Value input) {
  return ScaleOp::create(builder, scale.getLoc(), input, scale.getFactorAttr());
}

/// matmul(scale(a), b) -> scale(matmul(a, b)), and likewise for b.
static LogicalResult movePastMatmul(MatmulOp op, PatternRewriter &rewriter) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (ScaleOp scale = takeScale(rewriter, operand)) {
      rewriter.setInsertionPointAfter(op);
      ScaleOp moved = cloneScale(rewriter, scale, op);
      rewriter.replaceAllUsesExcept(op, moved, moved);
      return success();
    }
  }
  return failure();
}

/// linear(scale(x), w) -> linear(x, scale(w)) for constant w.
static LogicalResult moveIntoWeights(LinearOp op, PatternRewriter &rewriter) {
  if (!isWeight(op.getWeight()) || getPanelWidth(op.getWeight()))
    return failure();
  ScaleOp scale = takeScale(rewriter, op.getInputMutable());
  if (!scale)
    return failure();
  Value weight = cloneScale(rewriter, scale, op.getWeight());
  rewriter.modifyOpInPlace(op, [&] { op.getWeightMutable().assign(weight); });
  return success();
}

namespace {
struct FoldScalesPass : vitattn::impl::FoldScalesPassBase<FoldScalesPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(movePastMatmul).add(moveIntoWeights);
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
