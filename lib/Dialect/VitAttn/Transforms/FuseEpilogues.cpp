//===- FuseEpilogues.cpp - Fuse elementwise work into linears -------------===//
//
// An epilogue runs on a tile while it is still in registers. When a view that
// permutes the linear's result stands in between, the elementwise op moves in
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

/// Returns the layout through which each of `consumer`'s operands lines up with
/// the linear's result, given that the consumer reads that result as `view`.
static std::optional<SmallVector<Layout>>
alignOperands(LinearOp linear, const Layout &view, Operation *consumer) {
  Shape shape = getShape(linear.getResult());
  std::optional<Layout> inverse = view.invert(shape);
  if (!inverse || !view.isPermutationOf(getElementCount(shape)))
    return std::nullopt;
  SmallVector<Layout> layouts;
  for (Value operand : consumer->getOperands()) {
    std::optional<Layout> aligned = inverse->compose(
        Layout::getDense(getShape(operand)).broadcast(view.getShape()));
    if (!aligned)
      return std::nullopt;
    layouts.push_back(*aligned);
  }
  return layouts;
}

static LogicalResult fuseEpilogue(LinearOp op, PatternRewriter &rewriter) {
  Value product = op;
  Operation *consumer = getOnlyUser(product);
  if (auto view = dyn_cast_if_present<ViewOp>(consumer)) {
    product = view;
    consumer = getOnlyUser(product);
  }
  if (!isPointwise(consumer) ||
      consumer->getResult(0).getType() != product.getType())
    return failure();
  Layout view =
      getViewLayout(product).value_or(Layout::getDense(getShape(product)));
  std::optional<SmallVector<Layout>> layouts =
      alignOperands(op, view, consumer);
  if (!layouts)
    return failure();

  rewriter.setInsertionPoint(consumer);
  RegionOperands extras;
  extras.add(op.getExtras());
  SmallVector<Value> inputs(consumer->getOperands());
  for (auto [input, layout] : llvm::zip_equal(inputs, *layouts)) {
    if (input == product)
      continue;
    if (product != op)
      input = createView(rewriter, input, layout);
    extras.add(input);
  }

  auto fused =
      LinearOp::create(rewriter, op.getLoc(), op.getType(), op.getInput(),
                       op.getWeight(), op.getBias(), extras.get());
  auto build = [&](ValueRange arguments) {
    extras.bind(arguments.drop_front());
    SmallVector<Value> earlier = extras.lookup(op.getExtras());
    earlier.insert(earlier.begin(), arguments.front());
    extras.bind(product,
                inlineScalarRegion(rewriter, op.getEpilogue(), earlier));
    return inlinePointwise(rewriter, consumer, extras.lookup(inputs));
  };
  buildScalarRegion(rewriter, op.getLoc(), fused.getEpilogue(),
                    getFusedArgumentTypes(op.getContext(), extras.get()),
                    build);
  rewriter.replaceOp(consumer, createView(rewriter, fused, view));
  if (product != op)
    rewriter.eraseOp(product.getDefiningOp());
  rewriter.eraseOp(op);
  return success();
}

namespace {
struct FuseEpiloguesPass
    : vitattn::impl::FuseEpiloguesPassBase<FuseEpiloguesPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(convertToLinear).add(fuseEpilogue);
    if (failed(rewriteGraph(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
