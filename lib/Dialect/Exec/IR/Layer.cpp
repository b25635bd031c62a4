//===- Layer.cpp - Three kernels, seen head by head -----------------------===//

#include "vitattn/Dialect/Exec/IR/Layer.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

/// Returns where the elements that `view` reaches in a buffer lie in the
/// row-major tensor that fills the buffer as `storage`.
static std::optional<Layout> findIn(const Layout &view, const Layout &storage) {
  std::optional<Layout> inverse =
      storage.invertPermutation(getElementCount(storage.getShape()));
  return inverse ? view.compose(*inverse) : std::nullopt;
}

std::optional<LayerParts>
LayerParts::match(MatmulOp project, AttentionOp attend, MatmulOp merge) {
  Shape projected = project.getResult().getShape(),
        queries = attend.getQuery().getShape();
  Extent tokens = queries[Rows], width = project.getLhs()[Columns].getSize();
  Extent sequences = projected[Rows].divide(tokens).value_or(0);
  Extent heads =
      sequences == 0 ? 0 : queries[Batch].divide(sequences).value_or(0);
  if (heads == 0 || !heads.isConstant() || projected[Batch] != 1 ||
      merge.getResult()[Batch].getSize() != 1 ||
      attend.getKey()[Rows].getSize() != tokens)
    return std::nullopt;

  // A matrix of a row-major operand for each head of each sequence.
  auto getView = [&](const Extent &sequenceStride, const Extent &headStride,
                     const Dimension &rows, const Extent &columns,
                     const ExtentSum &offset = {}) {
    Dimension batch(sequences, sequenceStride);
    batch.append(Step{heads, headStride});
    return Layout({batch, rows, Dimension(columns, 1)}, offset);
  };
  bool isMatch = true;
  auto regroup = [&](const Layout &view, const Layout &operand) {
    std::optional<Layout> composed = view.compose(operand);
    isMatch = isMatch && composed;
    return composed.value_or(Layout());
  };
  auto regroupProduct = [&](MatmulOp op, const Layout &rhs,
                            const Layout &result) {
    Product product{regroup(rhs, op.getRhs()), {}};
    for (auto extra : op.getExtras().getAsRange<LayoutAttr>())
      product.extras.push_back(regroup(result, extra.getValue()));
    return product;
  };
  auto regroupProjection = [&](const Layout &heads) {
    const Extent &all = projected[Columns];
    Extent size = heads[Columns].getSize();
    Layout found = findIn(heads, project.getResult()).value_or(Layout());
    isMatch = isMatch && found == getView(tokens * all, size, {tokens, all},
                                          size, found.getOffset());
    if (!isMatch)
      return Product();
    return regroupProduct(
        project, getView(0, size, {width, all}, size, found.getOffset()),
        found);
  };

  Extent size = attend.getOutput()[Columns].getSize(), joined = heads * size;
  Extent columns = merge.getResult()[Columns].getSize();
  if (merge.getLhs()[Columns].getSize() != joined ||
      findIn(attend.getOutput(), merge.getLhs()) !=
          getView(tokens * joined, size, {tokens, joined}, size))
    return std::nullopt;
  Layout result = getView(tokens * columns, 0, {tokens, columns}, columns);
  LayerParts parts{
      project,
      attend,
      merge,
      heads.getFactor(),
      regroup(getView(tokens * width, 0, {tokens, width}, width),
              project.getLhs()),
      regroup(result, merge.getResult()),
      regroupProjection(attend.getQuery()),
      regroupProjection(attend.getKey()),
      regroupProjection(attend.getValue()),
      regroupProduct(
          merge, getView(0, size * columns, {size, columns}, columns), result)};
  return isMatch ? std::optional(parts) : std::nullopt;
}

static std::optional<LayerParts> matchBody(Region &body) {
  auto kernels = llvm::to_vector(llvm::make_pointer_range(body.getOps()));
  if (kernels.size() != 3 || !isa<exec::MatmulOp>(kernels[0]) ||
      !isa<exec::AttentionOp>(kernels[1]) || !isa<exec::MatmulOp>(kernels[2]))
    return std::nullopt;
  return LayerParts::match(cast<exec::MatmulOp>(kernels[0]),
                           cast<exec::AttentionOp>(kernels[1]),
                           cast<exec::MatmulOp>(kernels[2]));
}

LayerParts LayerOp::getParts() { return *matchBody(getBody()); }

SmallVector<Layout> LayerOp::getLayouts() {
  LayerParts parts = getParts();
  return joinLayerOperands<Layout>(parts.attend, parts.project.getLayouts(),
                                   parts.attend.getLayouts(),
                                   parts.merge.getLayouts());
}

SmallVector<Type> LayerOp::getValueTypes() {
  LayerParts parts = getParts();
  return joinLayerOperands<Type>(parts.attend, parts.project.getValueTypes(),
                                 parts.attend.getValueTypes(),
                                 parts.merge.getValueTypes());
}

int64_t LayerOp::getResultCount() { return getParts().attend.getResultCount(); }

ExtentSum LayerOp::getFlops() {
  ExtentSum total;
  for (auto kernel : getBody().getOps<KernelOpInterface>())
    total += kernel.getFlops();
  return total;
}

LogicalResult LayerOp::verifyRegions() {
  if (!matchBody(getBody()))
    return emitOpError("expected a matmul, an attention and a matmul that "
                       "together are self-attention");
  return verifyStorage(*this);
}
