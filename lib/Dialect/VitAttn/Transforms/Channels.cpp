//===- Channels.cpp - Gains and biases, read and written ------------------===//

#include "Channels.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"
#include "vitattn/Dialect/VitAttn/Transforms/WeightEvaluator.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

LogicalResult
vitattn::forEachRow(Value tensor,
                    function_ref<void(int64_t, ArrayRef<float>)> callback) {
  if (!isWeight(tensor) || !getElementTypeOrSelf(tensor).isF32() ||
      getPanelWidth(tensor))
    return failure();
  WeightEvaluator evaluator;
  evaluator.expectRead(tensor);
  evaluator.read(tensor).forEachRow(callback);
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
