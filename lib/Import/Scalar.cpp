//===- Scalar.cpp - Arithmetic inside elementwise ops ---------------------===//

#include "Scalar.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Returns the shape that `inputs` broadcast to, if they do.
static std::optional<Shape> getCommonShape(ArrayRef<Value> inputs) {
  std::optional<Shape> common = Shape();
  for (Value input : inputs)
    common = common && input ? broadcastShapes(*common, getShape(input))
                             : std::nullopt;
  return common;
}

Value importer::stripBroadcasts(Value tensor) {
  while (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
    tensor = broadcast.getInput();
  return tensor;
}

Value importer::compute(FoldingBuilder &b, ArrayRef<Value> inputs,
                        function_ref<Scalar(Scalars)> formula) {
  std::optional<Shape> shape = getCommonShape(inputs);
  SmallVector<Value> sources(inputs);
  if (shape)
    for (Value &source : sources)
      source = b.dropRunTimeAxes(stripBroadcasts(source));
  Value result = b.elementwise(sources, [&](ValueRange arguments) {
    return formula(llvm::map_to_vector(arguments,
                                       [&](Value x) { return Scalar{&b, x}; }))
        .value;
  });
  return shape ? b.broadcast(result, *shape) : result;
}

bool importer::isBoolean(Value tensor) {
  return tensor && getElementTypeOrSelf(tensor).isInteger(1);
}

Value importer::toFloat(FoldingBuilder &b, Value tensor) {
  if (!isBoolean(tensor))
    return tensor;
  return compute(b, tensor, [&](Scalars x) {
    return Scalar{&b, arith::UIToFPOp::create(b, b.getF32Type(), x[0].value)};
  });
}

Value importer::add(FoldingBuilder &b, Value lhs, Value rhs) {
  std::optional<Shape> shape = getCommonShape({lhs, rhs});
  for (auto [x, term] : {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
    if (!shape || b.isConstant(x))
      continue;
    if (b.getSplat(term) == 0)
      return b.broadcast(x, *shape);
    auto linear = x.getDefiningOp<LinearOp>();
    if (linear && !linear.getBias() && b.isConstant(term) &&
        getShape(x) == *shape &&
        getElementCount(getShape(term)) == shape->back() &&
        !getShape(term).empty() && getShape(term).back() == shape->back())
      return b.linear(linear.getInput(), linear.getWeight(),
                      b.reshape(term, shape->back()));
  }
  return compute(b, {lhs, rhs}, [](Scalars x) { return x[0] + x[1]; });
}

Value importer::multiply(FoldingBuilder &b, Value lhs, Value rhs) {
  std::optional<Shape> shape = getCommonShape({lhs, rhs});
  for (auto [x, factor] : {std::pair(lhs, rhs), std::pair(rhs, lhs)})
    if (shape && !b.isConstant(x) && !x.getDefiningOp<BroadcastOp>())
      if (std::optional<double> splat = b.getSplat(factor))
        return b.broadcast(*splat == 1 ? x : b.scale(x, float(*splat)), *shape);
  return compute(b, {lhs, rhs}, [](Scalars x) { return x[0] * x[1]; });
}
