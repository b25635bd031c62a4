//===- Rewriting.cpp - Helpers that graph rewrites share ------------------===//

#include "Rewriting.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::vitattn;

Value vitattn::createView(OpBuilder &builder, Value tensor,
                          const Layout &layout) {
  if (layout.isDense() && layout.getShape() == getShape(tensor))
    return tensor;
  return builder.createOrFold<ViewOp>(tensor.getLoc(), tensor, layout);
}

Value vitattn::createMatrixTranspose(OpBuilder &builder, Value tensor) {
  return createView(builder, tensor,
                    Layout::getDense(getShape(tensor)).transposeMatrices());
}

std::optional<SmallVector<Value>>
vitattn::viewOperands(OpBuilder &builder, Operation *op, const Layout &layout) {
  SmallVector<Layout> layouts;
  for (Value operand : op->getOperands()) {
    std::optional<Layout> composed =
        layout.compose(Layout::getDense(getShape(operand))
                           .broadcast(getShape(op->getResult(0))));
    if (!composed || !composed->fitsIn(getElementCount(getShape(operand))))
      return std::nullopt;
    layouts.push_back(*composed);
  }
  SmallVector<Value> views;
  for (auto [operand, view] : llvm::zip_equal(op->getOperands(), layouts))
    views.push_back(createView(builder, operand, view));
  return views;
}

bool vitattn::isRegroup(Operation *op) {
  auto view = dyn_cast_if_present<ViewOpInterface>(op);
  if (!view || op->getNumResults() != 1)
    return false;
  Shape from = getShape(op->getOperand(0)), to = getShape(op->getResult(0));
  return from.size() >= 2 && view.getResultLayout(0).isDense() &&
         getElementCount(from) == getElementCount(to) &&
         ArrayRef(from).take_back(2) == ArrayRef(to).take_back(2);
}

size_t vitattn::countScalarOps(Operation *op) {
  return op->getNumRegions() == 0 ? 1
                                  : llvm::range_size(op->getRegion(0).getOps());
}

Operation *vitattn::getOnlyUser(Value value) {
  return value.use_empty() || !llvm::all_equal(value.getUsers())
             ? nullptr
             : *value.user_begin();
}

void vitattn::pruneFusedRegion(Region &region, MutableOperandRange extras) {
  if (region.empty())
    return;
  Block &body = region.front();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  for (unsigned index = extras.size(); index > 0; --index) {
    if (body.getArgument(index).use_empty()) {
      body.eraseArgument(index);
      extras.erase(index - 1);
    }
  }
  if (body.getTerminator()->getOperand(0) == body.getArgument(0))
    body.erase();
}

std::optional<Layout> vitattn::getRowIndices(const Layout &view,
                                             ArrayRef<Extent> shape) {
  return view.compose(Layout({Dimension(getElementCount(shape.drop_back()), 1),
                              Dimension(shape.back(), 0)}));
}

std::optional<Layout> vitattn::getColumnIndices(const Layout &view,
                                                ArrayRef<Extent> shape) {
  return view.compose(Layout::getDense(shape.back()).broadcast(shape));
}

LogicalResult vitattn::rewriteGraph(func::FuncOp function,
                                    RewritePatternSet patterns) {
  if (failed(verifyNamedGraph(function)))
    return failure();
  // Every pattern shrinks the graph or moves an op one way, so the rewrite
  // ends. Leaving constants alone saves hashing the weights.
  return applyPatternsGreedily(
      function, std::move(patterns),
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .enableConstantCSE(false)
          .setMaxIterations(GreedyRewriteConfig::kNoLimit));
}

SmallVector<Value> RegionOperands::lookup(ValueRange bound) const {
  return llvm::map_to_vector(
      bound, [&](Value tensor) { return scalars.lookup(tensor); });
}
