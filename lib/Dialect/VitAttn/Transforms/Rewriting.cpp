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

Operation *vitattn::getOnlyUser(Value value) {
  return value.use_empty() || !llvm::all_equal(value.getUsers())
             ? nullptr
             : *value.user_begin();
}

void vitattn::forEachUseThroughViews(Value tensor,
                                     function_ref<void(OpOperand &)> callback) {
  SmallVector<Value> worklist{tensor};
  while (!worklist.empty()) {
    for (OpOperand &use : worklist.pop_back_val().getUses()) {
      if (isa<ViewOpInterface>(use.getOwner()))
        llvm::append_range(worklist, use.getOwner()->getResults());
      else
        callback(use);
    }
  }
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
