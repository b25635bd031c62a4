//===- FuseLayerNorm.cpp - Find written-out layer norms -------------------===//
//
// Matches, with every mean over the last axis and one scalar op in each
// elementwise op:
//
//   centred = x - mean(x)
//   result  = centred / sqrt(mean(centred * centred) + epsilon)
//
// Without the first line, it is the RMS form.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_FUSELAYERNORMPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// If `tensor` applies one `ScalarOp` to other tensors, returns those.
/// Otherwise returns nulls.
template <typename ScalarOp>
static std::array<Value, 2> getMapped(Value tensor) {
  auto op = tensor ? tensor.getDefiningOp<ElementwiseOp>() : nullptr;
  if (!op || countScalarOps(op) != 2)
    return {};
  Block &body = op.getBody().front();
  if (!body.back().getOperand(0).template getDefiningOp<ScalarOp>())
    return {};
  std::array<Value, 2> tensors;
  for (auto [into, scalar] : llvm::zip(tensors, body.front().getOperands()))
    into = op.getInputs()[cast<BlockArgument>(scalar).getArgNumber()];
  return tensors;
}

/// If `tensor` is a mean over the last axis, returns its input.
static Value getAveraged(Value tensor) {
  auto op = tensor ? tensor.getDefiningOp<ReduceOp>() : nullptr;
  if (!op || op.getKind() != Reduction::Mean ||
      normalizeAxis(op.getAxis(), op) != op.getType().getRank() - 1)
    return nullptr;
  return op.getInput();
}

static LogicalResult fuseLayerNorm(ElementwiseOp op,
                                   PatternRewriter &rewriter) {
  auto [centred, root] = getMapped<arith::DivFOp>(op);
  auto [variance, shift] =
      getMapped<arith::AddFOp>(getMapped<math::SqrtOp>(root)[0]);
  auto [lhs, rhs] = getMapped<arith::MulFOp>(getAveraged(variance));
  APFloat epsilon(0.0F);
  if (!lhs || lhs != centred || rhs != centred ||
      centred.getType() != op.getType() ||
      !matchPattern(shift, m_ConstantFloat(&epsilon)))
    return failure();

  auto [input, mean] = getMapped<arith::SubFOp>(centred);
  bool isRMS = !input || getAveraged(mean) != input;
  rewriter.replaceOpWithNewOp<LayerNormOp>(
      op, op.getType(), isRMS ? centred : input, ValueRange(), epsilon, isRMS);
  return success();
}

namespace {
struct FuseLayerNormPass
    : vitattn::impl::FuseLayerNormPassBase<FuseLayerNormPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(fuseLayerNorm);
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
