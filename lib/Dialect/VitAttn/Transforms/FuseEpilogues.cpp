//===- FuseEpilogues.cpp - Fuse elementwise work into producers------------===//
//
// An epilogue runs on a tile while it is still in registers. When a view that
// permutes the result stands in between, the elementwise op moves in
// front of it, and its other operands are read through the inverse view.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_FUSEEPILOGUESPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

static LogicalResult convertToLinear(MatmulOp op, PatternRewriter &rewriter) {
  Value weight = op.getRhs();
  if (op.getRhs().getType().getRank() != 2)
    return failure();
  if (op.getTransposeRhs())
    weight = createMatrixTranspose(rewriter, weight);
  rewriter.replaceOpWithNewOp<LinearOp>(op, op.getType(), op.getLhs(), weight,
                                        /*bias=*/Value(), ValueRange());
  return success();
}

template <typename Op>
static LogicalResult fuseEpilogue(Op op, PatternRewriter &rewriter) {
  Value result = op, product = op;
  Operation *consumer = getOnlyUser(product);
  if (auto view = dyn_cast_if_present<ViewOp>(consumer)) {
    product = view;
    consumer = getOnlyUser(product);
  }
  if (!isPointwise(consumer) ||
      consumer->getResult(0).getType() != product.getType() ||
      countScalarOps(op) + countScalarOps(consumer) > kMaxRegionOps)
    return failure();
  Shape shape = getShape(result);
  Layout view = getViewLayout(product).value_or(Layout::getDense(shape));
  std::optional<Layout> inverse = view.invertPermutation(shape);
  if (!inverse)
    return failure();

  rewriter.setInsertionPoint(consumer);
  std::optional<SmallVector<Value>> inputs =
      product == result ? SmallVector<Value>(consumer->getOperands())
                        : viewOperands(rewriter, consumer, *inverse);
  if (!inputs)
    return failure();
  RegionOperands extras;
  extras.add(op.getExtras());
  for (auto [input, original] :
       llvm::zip_equal(*inputs, consumer->getOperands())) {
    if (original == product)
      input = product;
    else
      extras.add(input);
  }

  auto fused = cast<Op>(rewriter.cloneWithoutRegions(*op));
  fused.getExtrasMutable().assign(extras.get());
  auto build = [&](ValueRange arguments) {
    extras.bind(arguments.drop_front());
    SmallVector<Value> earlier = extras.lookup(op.getExtras());
    earlier.insert(earlier.begin(), arguments.front());
    extras.bind(product,
                inlineScalarRegion(rewriter, op.getEpilogue(), earlier));
    return inlinePointwise(rewriter, consumer, extras.lookup(*inputs));
  };
  buildScalarRegion(rewriter, op.getLoc(), fused.getEpilogue(),
                    getFusedArgumentTypes(op.getContext(), extras.get()),
                    build);
  rewriter.replaceOp(consumer, createView(rewriter, fused, view));
  return success();
}

namespace {
struct FuseEpiloguesPass
    : vitattn::impl::FuseEpiloguesPassBase<FuseEpiloguesPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(convertToLinear)
        .add(fuseEpilogue<LinearOp>)
        .add(fuseEpilogue<LayerNormOp>);
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
