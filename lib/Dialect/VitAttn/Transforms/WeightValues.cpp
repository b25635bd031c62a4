//===- WeightValues.cpp - The values of weights ---------------------------===//

#include "WeightValues.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

/// A constant counts once for each path to it, and paths can double with each
/// op.
static constexpr size_t kMaxFactors = 8;

namespace {
/// A constant, and where the rows and columns of a weight lie in it.
struct Factor {
  const char *data;
  int64_t offset;
  std::vector<int64_t> rows, columns;
};

/// A weight as the elementwise product of a scalar and some constants.
struct Product {
  float scalar = 1;
  SmallVector<Factor, 2> factors;
};
} // namespace

static std::optional<Product> factorize(Value weight) {
  if (!isWeight(weight) || !getElementTypeOrSelf(weight).isF32())
    return std::nullopt;
  Shape shape = getShape(weight);
  int64_t lastAxis = std::max<int64_t>(llvm::size(shape) - 1, 0);
  Product product;
  SmallVector<std::pair<Value, std::optional<Layout>>> worklist{
      {weight, Layout::getDense(shape).asMatrices(0, lastAxis)}};
  while (!worklist.empty()) {
    auto [tensor, layout] = worklist.pop_back_val();
    if (!layout || product.factors.size() == kMaxFactors)
      return std::nullopt;
    Operation *op = tensor.getDefiningOp();
    if (std::optional<Layout> view = getViewLayout(tensor)) {
      worklist.emplace_back(op->getOperand(0), layout->compose(*view));
    } else if (isa<ScaleOp, RescaleOp>(op)) {
      if (auto scale = dyn_cast<ScaleOp>(op))
        product.scalar *= scale.getFactor().convertToFloat();
      for (Value operand : op->getOperands())
        worklist.emplace_back(
            operand, layout->compose(Layout::getDense(getShape(operand))
                                         .broadcast(getShape(tensor))));
    } else if (isa<arith::ConstantOp>(op)) {
      ArrayRef<char> bytes = getRawData(tensor).value_or(ArrayRef<char>());
      if (bytes.size() == sizeof(float))
        layout = Layout().broadcast(layout->getShape());
      product.factors.push_back({bytes.data(), layout->getOffset().estimate(1),
                                 listOffsets((*layout)[1]),
                                 listOffsets((*layout)[2])});
    } else {
      return std::nullopt;
    }
  }
  return product;
}

LogicalResult
vitattn::forEachRow(Value tensor,
                    function_ref<void(int64_t, ArrayRef<float>)> callback) {
  std::optional<Product> product = factorize(tensor);
  if (!product)
    return failure();
  const Factor &first = product->factors.front();
  Channels values;
  for (int64_t row : llvm::seq<int64_t>(llvm::size(first.rows))) {
    values.assign(first.columns.size(), product->scalar);
    for (const Factor &factor : product->factors) {
      int64_t start = factor.offset + factor.rows[row];
      for (size_t column = 0; column < values.size(); ++column)
        values[column] *=
            readFloat(factor.data, start + factor.columns[column]);
    }
    callback(row, values);
  }
  return success();
}

std::optional<Channels> vitattn::readChannels(Value tensor, int64_t width) {
  Shape shape = getShape(tensor);
  Channels values;
  if ((!shape.empty() && getElementCount(shape) != shape.back()) ||
      failed(forEachRow(
          tensor, [&](int64_t, ArrayRef<float> row) { values = row.vec(); })))
    return std::nullopt;
  values.resize(width, values.front());
  return values;
}

std::optional<Channels> vitattn::readBias(LinearOp op) {
  Extent width = getShape(op.getWeight()).back();
  if (!width.isConstant())
    return std::nullopt;
  return op.getBias() ? readChannels(op.getBias(), width.getFactor())
                      : Channels(width.getFactor());
}

std::optional<Channels> vitattn::getShiftedBias(LinearOp op,
                                                ArrayRef<float> shift) {
  std::optional<Channels> bias = readBias(op);
  if (!bias)
    return std::nullopt;
  // A term that is not finite spoils its sum, even when the other factor is 0.
  std::vector<double> sums(bias->begin(), bias->end());
  auto accumulate = [&](int64_t row, ArrayRef<float> weights) {
    double factor = shift[row];
    for (size_t column = 0; column < sums.size(); ++column)
      sums[column] += factor * weights[column];
  };
  if (failed(forEachRow(op.getWeight(), accumulate)) ||
      !llvm::all_of(sums, [](double sum) {
        return std::abs(sum) <= std::numeric_limits<float>::max();
      }))
    return std::nullopt;
  return Channels(sums.begin(), sums.end());
}

void vitattn::setBias(LinearOp op, ArrayRef<float> bias) {
  if (llvm::all_of(bias, [](float value) { return value == 0; }))
    return op.getBiasMutable().clear();
  GraphBuilder b(op.getLoc(), op);
  op.getBiasMutable().assign(b.constant({llvm::size(bias)}, bias));
}
