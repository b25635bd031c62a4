//===- DropMasks.cpp - Remove masks that mask nothing ---------------------===//
//
// Exporters leave an all-zero bias or an all-true mask where a model was given
// none. Each operand of a `scores` region that repeats one constant becomes a
// scalar in it, and folding does the rest.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_DROPMASKSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// Returns the one value that a constant holds throughout, or null.
static TypedAttr getRepeatedValue(Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  auto constant = tensor.getDefiningOp<arith::ConstantOp>();
  if (!constant || !isArithmeticType(element))
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant.getValue()))
    return splat.getSplatValue<TypedAttr>();
  std::optional<ArrayRef<char>> bytes = getRawData(constant);
  int64_t size = getElementBytes(element);
  if (!bytes || bytes->drop_front(size) != bytes->drop_back(size))
    return {};
  if (element.isF32())
    return FloatAttr::get(element, readFloat(bytes->data(), 0));
  return BoolAttr::get(tensor.getContext(), bytes->front() != 0);
}

static void inlineRepeatedValues(AttentionOp op) {
  OpBuilder builder(op.getScores());
  for (auto [index, extra] : llvm::enumerate(op.getExtras()))
    if (TypedAttr value = getRepeatedValue(getViewRoot(extra)))
      op.getScores().getArgument(index + 1).replaceAllUsesWith(
          arith::ConstantOp::create(builder, op.getLoc(), value));
}

/// x + 0 -> x among the scores. That may change the sign of a zero, which only
/// dividing by it could show.
static LogicalResult dropAddedZero(arith::AddFOp op,
                                   PatternRewriter &rewriter) {
  if (!isa<AttentionOp>(op->getParentOp()) ||
      !matchPattern(op.getRhs(), m_AnyZeroFloat()))
    return failure();
  for (auto division : op->getBlock()->getOps<arith::DivFOp>())
    if (!matchPattern(division.getRhs(), m_Constant()))
      return failure();
  rewriter.replaceOp(op, op.getLhs());
  return success();
}

namespace {
struct DropMasksPass : vitattn::impl::DropMasksPassBase<DropMasksPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(verifyNamedGraph(function)))
      return signalPassFailure();
    llvm::for_each(function.getOps<AttentionOp>(), inlineRepeatedValues);
    RewritePatternSet patterns(&getContext());
    patterns.add(dropAddedZero);
    if (failed(rewriteGraph(function, std::move(patterns))))
      return signalPassFailure();
    for (AttentionOp op : function.getOps<AttentionOp>())
      pruneFusedRegion(op.getScores(), op.getExtrasMutable());
  }
};
} // namespace
