//===- GraphBuilder.cpp - Builds graphs from shape rules ------------------===//

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::vitattn;

static bool hasNull(ValueRange values) {
  return llvm::is_contained(values, Value());
}

static bool hasShape(Value tensor, ArrayRef<Extent> shape) {
  return tensor && getShape(tensor) == shape;
}

Value GraphBuilder::infer(Operation *op) {
  ShapeChecker check([&] { return mlir::emitError(op->getLoc()); });
  ScopedDiagnosticHandler capture(getContext(), [&](Diagnostic &diagnostic) {
    if (onProblem)
      onProblem(diagnostic.str(), check.getBlamedSizes());
    return success(bool(onProblem));
  });
  Value result = op->getResult(0);
  FailureOr<Shapes> shapes = cast<GraphOpInterface>(op).inferShapes(check);
  if (succeeded(shapes)) {
    result.setType(
        getTensorType(shapes->front(), getElementTypeOrSelf(result)));
    if (succeeded(verify(op)))
      return result;
  }
  op->erase();
  return nullptr;
}

template <typename Op, typename... Arguments>
Value GraphBuilder::add(ValueRange operands, ArrayRef<Extent> shape,
                        const Arguments &...arguments) {
  if (hasNull(operands))
    return nullptr;
  Type type = getTensorType(shape, getElementTypeOrSelf(operands.front()));
  return infer(Op::create(*this, type, arguments...));
}

Value GraphBuilder::constant(ArrayRef<int64_t> shape, ArrayRef<float> values) {
  return arith::ConstantOp::create(
      *this, DenseElementsAttr::get(RankedTensorType::get(shape, getF32Type()),
                                    values));
}

Value GraphBuilder::linear(Value input, Value weight,
                           std::optional<Value> bias) {
  return add<LinearOp>({input, weight, bias.value_or(input)}, {}, input, weight,
                       bias.value_or(Value()), ValueRange());
}

Value GraphBuilder::matmul(Value lhs, Value rhs, bool transposeRhs) {
  return add<MatmulOp>({lhs, rhs}, {}, lhs, rhs, transposeRhs);
}

Value GraphBuilder::scale(Value input, float factor) {
  return add<ScaleOp>(input, {}, input, APFloat(factor));
}

Value GraphBuilder::softmax(Value input, int64_t axis) {
  return add<SoftmaxOp>(input, {}, input, axis);
}

Value GraphBuilder::layerNorm(Value input, float epsilon, bool isRMS) {
  return add<LayerNormOp>(input, {}, input, ValueRange(), APFloat(epsilon),
                          isRMS);
}

Value GraphBuilder::reduce(Value input, int64_t axis, Reduction kind) {
  return add<ReduceOp>(input, {}, input, axis, kind);
}

Value GraphBuilder::zeroNaNs(Value input) {
  return elementwise(input, [&](ValueRange x) {
    Value zero = arith::ConstantOp::create(*this, getF32FloatAttr(0));
    Value isNaN =
        arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO, x[0], x[0]);
    return arith::SelectOp::create(*this, isNaN, zero, x[0]);
  });
}

Value GraphBuilder::elementwise(ValueRange inputs,
                                function_ref<Value(ValueRange)> build) {
  if (hasNull(inputs))
    return nullptr;
  Type element;
  Value result = createElementwise(*this, getLoc(), inputs.front().getType(),
                                   inputs, [&](ValueRange scalars) {
                                     Value yielded = build(scalars);
                                     element = yielded.getType();
                                     return yielded;
                                   });
  result.setType(getTensorType({}, element));
  return infer(result.getDefiningOp());
}

Value GraphBuilder::reshape(Value input, ArrayRef<Extent> shape) {
  if (hasShape(input, shape))
    return input;
  return add<ReshapeOp>(input, shape, input);
}

Value GraphBuilder::transpose(Value input, ArrayRef<int64_t> permutation) {
  return add<TransposeOp>(input, {}, input, permutation);
}

Value GraphBuilder::slice(Value input, int64_t axis, int64_t start,
                          int64_t size, int64_t step) {
  Shape shape = input ? getShape(input) : Shape();
  if (size_t index = input ? normalizeAxis(axis, input) : 0;
      index < shape.size())
    shape[index] = size;
  return add<SliceOp>(input, shape, input, axis, start, step);
}

Value GraphBuilder::broadcast(Value input, ArrayRef<Extent> shape) {
  if (hasShape(input, shape))
    return input;
  return add<BroadcastOp>(input, shape, input);
}

Value GraphBuilder::view(Value input, const Layout &layout) {
  return add<ViewOp>(input, {}, input, layout);
}

Value GraphBuilder::concat(ValueRange inputs, int64_t axis) {
  return add<ConcatOp>(inputs, {}, inputs, axis);
}
