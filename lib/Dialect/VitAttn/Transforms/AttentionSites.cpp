//===- AttentionSites.cpp - Where a graph attends -------------------------===//

#include "vitattn/Dialect/VitAttn/Transforms/AttentionSites.h"

#include "Rewriting.h"

using namespace mlir;
using namespace mlir::vitattn;

/// The ops that may lie between a softmax and its products. A linear there
/// mixes the heads.
static bool isBetweenProducts(Operation *op) {
  return isPointwise(op) || isa<ViewOpInterface, LinearOp>(op);
}

/// Returns the nearest matmul before or after `softmax`, or null.
static MatmulOp findProduct(SoftmaxOp softmax, bool looksAhead) {
  constexpr size_t kMaxVisited = 64;
  Extent count = getElementCount(getShape(softmax));
  SetVector<Operation *> visited;
  visited.insert(softmax);
  for (size_t next = 0; next < std::min(visited.size(), kMaxVisited); ++next) {
    Operation *op = visited[next];
    for (Value tensor : looksAhead ? ValueRange(op->getResults())
                                   : ValueRange(op->getOperands())) {
      if (getElementCount(getShape(tensor)) != count)
        continue;
      SmallVector<Operation *> neighbours{tensor.getDefiningOp()};
      if (looksAhead)
        neighbours = llvm::to_vector(tensor.getUsers());
      for (Operation *neighbour : neighbours) {
        auto product = dyn_cast_if_present<MatmulOp>(neighbour);
        if (product && (!looksAhead || product.getLhs() == tensor))
          return product;
        if (neighbour && isBetweenProducts(neighbour))
          visited.insert(neighbour);
      }
    }
  }
  return nullptr;
}

/// Exporters may fold the heads into the batch. The next linear then gives them
/// away: it reads all the heads' outputs side by side.
static Extent countHeads(Value output) {
  Shape shape = getShape(output);
  if (shape.size() > 3)
    return shape.end()[-3];
  Extent heads, leading = getElementCount(ArrayRef(shape).drop_back(2));
  forEachUseThroughViews(output, [&](OpOperand &use) {
    if (!isa<LinearOp>(use.getOwner()) || use.getOperandNumber() != 0)
      return;
    std::optional<Extent> ratio =
        getShape(use.get()).back().divide(shape.back());
    if (ratio && leading.divide(*ratio))
      heads = *ratio;
  });
  return heads;
}

static AttentionSite describe(Operation *op, Value weights, Value query,
                              const Extent &keys, Value output) {
  Shape shape = getShape(weights ? weights : output);
  Extent leading = getElementCount(ArrayRef(shape).drop_back(2));
  Extent heads = countHeads(output);
  if (!leading.divide(heads))
    heads = 1;
  return {op,
          weights,
          leading.divide(heads).value_or(1),
          heads,
          shape.end()[-2],
          keys,
          getShape(query).back()};
}

SmallVector<AttentionSite, 0>
vitattn::findAttentionSites(func::FuncOp function) {
  SmallVector<AttentionSite, 0> sites;
  for (Operation &op : function.getOps()) {
    if (auto fused = dyn_cast<AttentionOp>(op);
        fused && !fused.getOutput().use_empty())
      sites.push_back(describe(fused, nullptr, fused.getQuery(),
                               fused.getScoreShape().back(),
                               fused.getOutput()));
    auto softmax = dyn_cast<SoftmaxOp>(op);
    if (!softmax)
      continue;
    MatmulOp scores = findProduct(softmax, /*looksAhead=*/false);
    MatmulOp values = findProduct(softmax, /*looksAhead=*/true);
    if (scores && values)
      sites.push_back(describe(softmax, values.getLhs(), scores.getLhs(),
                               getShape(values.getLhs()).back(), values));
  }
  return sites;
}
