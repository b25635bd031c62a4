//===- ComposeViews.cpp - Merge chains of views ---------------------------===//
//
// Each op that only rearranges elements states its effect as a layout. Written
// as `vitattn.view`s, neighbours merge through `Layout::compose`, so no later
// pass needs to know how a rearrangement was spelled.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_COMPOSEVIEWSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

namespace {
struct ConvertToView : OpInterfaceRewritePattern<ViewOpInterface> {
  using Base::Base;
  LogicalResult matchAndRewrite(ViewOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (isa<ViewOp>(op))
      return failure();
    SmallVector<Value> views;
    for (unsigned index : llvm::seq(op->getNumResults()))
      views.push_back(rewriter.createOrFold<ViewOp>(
          op.getLoc(), op->getOperand(0), op.getResultLayout(index)));
    rewriter.replaceOp(op, views);
    return success();
  }
};

struct ComposeViewsPass
    : vitattn::impl::ComposeViewsPassBase<ComposeViewsPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<ConvertToView>(&getContext());
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
