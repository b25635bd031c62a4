//===- Progression.cpp - Indices that rise evenly -------------------------===//

#include "Progression.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Keeps the factors exact in f32, and their products within 64 bits.
static constexpr int64_t kMaxFactor = 1 << 24, kMaxTerm = int64_t(1) << 32;

static bool isWholeBelow(double number, int64_t limit) {
  return number >= 0 && number < double(limit) && number == std::floor(number);
}

Layout Progression::getLayout(ArrayRef<Extent> shape) const {
  SmallVector<Dimension> dimensions;
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    dimensions.emplace_back(size, stride);
  return Layout(dimensions, Extent(first));
}

static std::optional<Progression> fromLayout(const Layout &layout) {
  Progression result{layout.getOffset().estimate(1), {}};
  if (layout.getOffset() != ExtentSum(result.first))
    return std::nullopt;
  for (const Dimension &dimension : layout.getDimensions()) {
    Extent stride = dimension.isUniform() ? 0 : dimension.getSteps()[0].stride;
    if (dimension.isSplit() || !stride.isConstant())
      return std::nullopt;
    result.strides.push_back(stride.getFactor());
  }
  return result;
}

static std::optional<Progression> fromValues(const Tensor &tensor) {
  ArrayRef<double> values = tensor.values;
  if (!llvm::all_of(values, [](double x) { return isWholeBelow(x, kMaxTerm); }))
    return std::nullopt;
  Progression result{int64_t(values[0]), {}};
  for (auto [size, step] :
       llvm::zip_equal(tensor.shape, computeStrides(tensor.shape)))
    if (result.strides.emplace_back(size == 1 ? 0 : values[step] - values[0]) <
        0)
      return std::nullopt;
  Layout layout =
      result.getLayout(Shape(tensor.shape.begin(), tensor.shape.end()));
  for (auto [offset, value] :
       llvm::zip_equal(listOffsets(layout.join(0, layout.getRank())), values))
    if (double(result.first + offset) != value)
      return std::nullopt;
  return result;
}

static bool isSum(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise || op->getNumOperands() != 2)
    return false;
  Block &body = elementwise.getBody().front();
  auto sum = body.back().getOperand(0).getDefiningOp<arith::AddFOp>();
  return sum && llvm::equal(sum->getOperands(), body.getArguments());
}

static std::optional<Progression> find(FoldingBuilder &b, Value tensor,
                                       int depth);

/// Returns the formula of a result from those of its op's operands.
static std::optional<Progression> fromOperands(FoldingBuilder &b, Value tensor,
                                               int depth) {
  Operation *op = tensor.getDefiningOp();
  if (FoldingBuilder::isRange(op))
    return Progression{0, {1}};
  if (std::optional<Layout> view = getViewLayout(tensor)) {
    std::optional<Progression> inner = find(b, op->getOperand(0), depth);
    view = inner ? view->compose(inner->getLayout(getShape(op->getOperand(0))))
                 : std::nullopt;
    return view ? fromLayout(*view) : std::nullopt;
  }

  auto scale = dyn_cast<ScaleOp>(op);
  double factor = scale ? scale.getFactor().convertToDouble() : 1;
  if (scale ? !isWholeBelow(factor, kMaxFactor) : !isSum(op))
    return std::nullopt;
  Progression sum{0, SmallVector<int64_t>(getShape(tensor).size())};
  for (Value operand : op->getOperands()) {
    std::optional<Progression> term = find(b, operand, depth);
    if (!term)
      return std::nullopt;
    sum.first += term->first * int64_t(factor);
    for (auto [total, stride] :
         llvm::zip(llvm::reverse(sum.strides), llvm::reverse(term->strides)))
      total += stride * int64_t(factor);
  }
  return sum;
}

static std::optional<Progression> find(FoldingBuilder &b, Value tensor,
                                       int depth) {
  if (!tensor.getDefiningOp() || depth == 0 ||
      !b.budget.spend(Budget::kOpSteps))
    return std::nullopt;
  std::optional<Progression> result = fromOperands(b, tensor, depth - 1);
  if (const Tensor *values = result ? nullptr : b.evaluate(tensor))
    result = fromValues(*values);
  auto isLarge = [](int64_t term) { return term >= kMaxTerm; };
  if (!result || isLarge(result->first) ||
      llvm::any_of(result->strides, isLarge))
    return std::nullopt;
  return result;
}

std::optional<Progression> importer::findProgression(FoldingBuilder &b,
                                                     Value indices) {
  constexpr int kMaxDepth = 32;
  return indices ? find(b, indices, kMaxDepth) : std::nullopt;
}
