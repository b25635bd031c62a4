//===- FuseElementwise.cpp - Merge elementwise ops ------------------------===//
//
// A producer joins its consumer when that saves a pass over memory without
// computing any element twice.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

static bool shouldJoin(Value tensor, Operation *consumer) {
  Operation *producer = tensor.getDefiningOp();
  if (!isPointwise(producer) || getOnlyUser(tensor) != consumer ||
      isWeight(tensor))
    return false;
  // An epilogue yields f32, so the rounding would keep the rest out of one.
  if (isCastToHalf(consumer))
    return false;
  // Attention applies the scale of its scores for less.
  if (isa<ScaleOp>(producer) &&
      getViewRoot(producer->getOperand(0)).getDefiningOp<MatmulOp>())
    return false;
  return getElementCount(getShape(tensor)) ==
             getElementCount(getShape(consumer->getResult(0))) &&
         countScalarOps(producer) + countScalarOps(consumer) <= kMaxRegionOps;
}

namespace {
struct JoinProducer : RewritePattern {
  explicit JoinProducer(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/1, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isPointwise(op))
      return failure();
    auto joined = llvm::find_if(
        op->getOperands(), [&](Value input) { return shouldJoin(input, op); });
    if (joined == op->operand_end())
      return failure();

    Operation *producer = (*joined).getDefiningOp();
    RegionOperands inputs;
    for (Value input : op->getOperands())
      inputs.add(input == *joined ? ValueRange(producer->getOperands())
                                  : ValueRange(input));
    auto build = [&](ValueRange arguments) {
      inputs.bind(arguments);
      inputs.bind(*joined,
                  inlinePointwise(rewriter, producer,
                                  inputs.lookup(producer->getOperands())));
      return inlinePointwise(rewriter, op, inputs.lookup(op->getOperands()));
    };
    rewriter.replaceOp(op, createElementwise(rewriter, op->getLoc(),
                                             op->getResult(0).getType(),
                                             inputs.get(), build));
    rewriter.eraseOp(producer);
    return success();
  }
};
} // namespace

/// view(f(a, b)) -> f(view(a), view(b)), where that brings `f` next to another
/// elementwise op. A bias that is a sum of broadcast terms then never exists in
/// full.
static LogicalResult moveViewUp(ViewOp view, PatternRewriter &rewriter) {
  auto producer = view.getInput().getDefiningOp<ElementwiseOp>();
  if (!producer || !producer->hasOneUse() || !isPointwise(getOnlyUser(view)) ||
      !view.getLayout().isPermutationOf(getElementCount(getShape(producer))))
    return failure();
  std::optional<SmallVector<Value>> inputs =
      viewOperands(rewriter, producer, view.getLayout());
  if (!inputs)
    return failure();
  rewriter.replaceOp(
      view, createElementwise(rewriter, producer.getLoc(), view.getType(),
                              *inputs, [&](ValueRange arguments) {
                                return inlinePointwise(rewriter, producer,
                                                       arguments);
                              }));
  return success();
}

/// Turns an input that is one repeated constant into a scalar in the body.
static LogicalResult inlineSplat(ElementwiseOp op, PatternRewriter &rewriter) {
  auto hasResultShape = [&](Value input) {
    return getShape(input) == getShape(op.getResult());
  };
  for (OpOperand &input : op->getOpOperands()) {
    SplatElementsAttr splat;
    if (!matchPattern(getViewRoot(input.get()), m_Constant(&splat)) ||
        llvm::count_if(op.getInputs(), hasResultShape) ==
            int(hasResultShape(input.get())))
      continue;
    unsigned index = input.getOperandNumber();
    Block &body = op.getBody().front();
    rewriter.setInsertionPointToStart(&body);
    rewriter.replaceAllUsesWith(
        body.getArgument(index),
        arith::ConstantOp::create(rewriter, op.getLoc(),
                                  splat.getSplatValue<TypedAttr>()));
    rewriter.modifyOpInPlace(op, [&] {
      body.eraseArgument(index);
      op->eraseOperand(index);
    });
    return success();
  }
  return failure();
}

namespace {
struct FuseElementwisePass
    : vitattn::impl::FuseElementwisePassBase<FuseElementwisePass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<JoinProducer>(&getContext()).add(moveViewUp).add(inlineSplat);
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
