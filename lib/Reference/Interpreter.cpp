//===- Interpreter.cpp - The graph's meaning, in float64 ------------------===//

#include "vitattn/Reference/Interpreter.h"

#include "ScalarFunction.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Endian.h"

#include <cmath>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::reference;

using Operands = ArrayRef<const Tensor *>;
using Results = SmallVector<Tensor, 2>;

static ArrayRef<int64_t> getSizes(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getShape();
}

static size_t getAxis(int64_t axis, const Tensor &tensor) {
  return axis < 0 ? tensor.shape.size() + axis : axis;
}

//===----------------------------------------------------------------------===//
// Formulas that several ops use
//===----------------------------------------------------------------------===//

static Tensor reshape(Tensor tensor, ArrayRef<int64_t> shape) {
  tensor.shape.assign(shape);
  return tensor;
}

static Tensor swapAxes(const Tensor &tensor, int64_t first, int64_t second) {
  auto permutation = llvm::to_vector(llvm::seq(int64_t(tensor.shape.size())));
  std::swap(permutation[getAxis(first, tensor)],
            permutation[getAxis(second, tensor)]);
  return tensor.transpose(permutation);
}

static Tensor slice(const Tensor &tensor, size_t axis, int64_t start,
                    int64_t step, ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides = computeStrides(tensor.shape);
  int64_t offset = start * strides[axis];
  strides[axis] *= shape[axis] == 1 ? 0 : step;
  return tensor.gather(shape, strides, offset);
}

/// The leading dimensions of both factors broadcast to those of `shape`.
static Tensor multiply(const Tensor &lhs, const Tensor &rhs,
                       ArrayRef<int64_t> shape) {
  int64_t rows = shape.end()[-2], columns = shape.back();
  int64_t depth = lhs.shape.back();
  auto withMatrix = [&](int64_t height, int64_t width) {
    auto result = llvm::to_vector(shape.drop_back(2));
    result.append({height, width});
    return result;
  };
  Tensor left = lhs.broadcast(withMatrix(rows, depth));
  Tensor right = rhs.broadcast(withMatrix(depth, columns));

  Tensor result(shape);
  for (int64_t row = 0; row * columns < llvm::size(result.values); ++row) {
    double *sums = &result.values[row * columns];
    for (int64_t k = 0; k < depth; ++k) {
      double element = left.values[row * depth + k];
      const double *factors = &right.values[(row / rows * depth + k) * columns];
      for (int64_t column = 0; column < columns; ++column)
        sums[column] += element * factors[column];
    }
  }
  return result;
}

static Tensor scale(Tensor tensor, const APFloat &factor) {
  for (double by = factor.convertToDouble(); double &value : tensor.values)
    value *= by;
  return tensor;
}

static void forEachRow(Tensor &tensor,
                       function_ref<void(MutableArrayRef<double>)> callback) {
  size_t width = tensor.shape.back();
  for (size_t first = 0; first < tensor.values.size(); first += width)
    callback(MutableArrayRef(tensor.values).slice(first, width));
}

static Tensor softmaxOfRows(Tensor tensor) {
  forEachRow(tensor, [](MutableArrayRef<double> row) {
    double maximum = *llvm::max_element(row), sum = 0;
    for (double &value : row)
      sum += value = std::exp(value - maximum);
    for (double &value : row)
      value /= sum;
  });
  return tensor;
}

static Tensor reduce(const Tensor &tensor, int64_t axis, Reduction kind) {
  Tensor rows = swapAxes(tensor, axis, -1), result;
  result.shape = rows.shape;
  result.shape.back() = 1;
  forEachRow(rows, [&](ArrayRef<double> row) {
    double sum = llvm::sum_of(row);
    if (kind != Reduction::Max)
      result.values.push_back(
          kind == Reduction::Sum ? sum : sum / double(row.size()));
    else if (llvm::any_of(row, [](double value) { return std::isnan(value); }))
      result.values.push_back(NAN);
    else
      result.values.push_back(*llvm::max_element(row));
  });
  return swapAxes(result, axis, -1);
}

static Tensor applyFused(Region &region, const Tensor &first, Operands extras) {
  SmallVector<const Tensor *> arguments{&first};
  llvm::append_range(arguments, extras);
  return applyRegion(region, arguments, first.shape);
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

static Results evaluateOp(arith::ConstantOp op, Operands) {
  Tensor result(getSizes(op));
  bool isFloat = cast<ShapedType>(op.getType()).getElementType().isF32();
  if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue())) {
    if (isFloat)
      llvm::copy(dense.getValues<float>(), result.values.begin());
    else
      llvm::copy(dense.getValues<bool>(), result.values.begin());
    return {result};
  }
  const char *bytes =
      cast<DenseResourceElementsAttr>(op.getValue()).getData().data();
  for (auto [index, value] : llvm::enumerate(result.values))
    value = isFloat
                ? llvm::support::endian::read<float>(
                      bytes + index * sizeof(float), llvm::endianness::little)
                : float(bytes[index] != 0);
  return {result};
}

static Results evaluateOp(LinearOp op, Operands x) {
  int64_t depth = x[1]->shape[0], width = x[1]->shape[1];
  int64_t rows = llvm::size(x[0]->values) / depth;
  Tensor result = multiply(reshape(*x[0], {rows, depth}), *x[1], {rows, width});
  if (op.getBias())
    for (auto [index, value] : llvm::enumerate(result.values))
      value += x[2]->values[index % width];
  return {applyFused(op.getEpilogue(), reshape(result, getSizes(op)),
                     x.take_back(op.getExtras().size()))};
}

static Results evaluateOp(MatmulOp op, Operands x) {
  return {multiply(*x[0],
                   op.getTransposeRhs() ? swapAxes(*x[1], -1, -2) : *x[1],
                   getSizes(op))};
}

static Results evaluateOp(ScaleOp op, Operands x) {
  return {scale(*x[0], op.getFactor())};
}

static Results evaluateOp(RescaleOp op, Operands x) {
  Tensor result = x[1]->broadcast(getSizes(op));
  for (auto [value, input] : llvm::zip_equal(result.values, x[0]->values))
    value *= input;
  return {result};
}

static Results evaluateOp(SoftmaxOp op, Operands x) {
  return {swapAxes(softmaxOfRows(swapAxes(*x[0], op.getAxis(), -1)),
                   op.getAxis(), -1)};
}

static Results evaluateOp(LayerNormOp op, Operands x) {
  Tensor result = *x[0];
  forEachRow(result, [&](MutableArrayRef<double> row) {
    auto width = double(row.size());
    double mean = op.getRms() ? 0 : llvm::sum_of(row) / width, variance = 0;
    for (double value : row)
      variance += (value - mean) * (value - mean) / width;
    for (double &value : row)
      value = (value - mean) /
              std::sqrt(variance + op.getEpsilon().convertToDouble());
  });
  return {applyFused(op.getEpilogue(), result, x.drop_front())};
}

static Results evaluateOp(ReduceOp op, Operands x) {
  return {reduce(*x[0], op.getAxis(), op.getKind())};
}

static Results evaluateOp(ElementwiseOp op, Operands x) {
  return {applyRegion(op.getBody(), x, getSizes(op))};
}

static Results evaluateOp(AttentionOp op, Operands x) {
  auto shape = llvm::to_vector(getSizes(op.getOutput()));
  shape.back() = x[1]->shape.end()[-2];
  Tensor scores =
      scale(multiply(*x[0], swapAxes(*x[1], -1, -2), shape), op.getScale());
  Tensor weights =
      softmaxOfRows(applyFused(op.getScores(), scores, x.drop_front(3)));
  if (op.getZeroNanRows())
    std::ranges::replace_if(
        weights.values, [](double value) { return std::isnan(value); }, 0);
  Results results{multiply(weights, *x[2], getSizes(op.getOutput()))};
  if (std::optional<int64_t> heads = op.getAveragedHeads()) {
    ArrayRef<int64_t> mean = getSizes(op.getWeights());
    weights =
        reshape(reduce(reshape(weights, {mean[0], *heads, mean[1], mean[2]}), 1,
                       Reduction::Mean),
                mean);
  }
  if (op.getWeights())
    results.push_back(std::move(weights));
  return results;
}

static Results evaluateOp(ReshapeOp op, Operands x) {
  return {reshape(*x[0], getSizes(op))};
}

static Results evaluateOp(TransposeOp op, Operands x) {
  return {x[0]->transpose(op.getPerm())};
}

static Results evaluateOp(SplitOp op, Operands x) {
  size_t axis = getAxis(op.getAxis(), *x[0]);
  Results parts;
  for (int64_t start = 0; Value part : op.getParts()) {
    parts.push_back(slice(*x[0], axis, start, 1, getSizes(part)));
    start += getSizes(part)[axis];
  }
  return parts;
}

static Results evaluateOp(SliceOp op, Operands x) {
  return {slice(*x[0], getAxis(op.getAxis(), *x[0]), op.getStart(),
                op.getStep(), getSizes(op))};
}

static Results evaluateOp(BroadcastOp op, Operands x) {
  return {x[0]->broadcast(getSizes(op))};
}

static Results evaluateOp(ViewOp op, Operands x) {
  Layout layout = op.getLayout();
  SmallVector<int64_t> sizes, strides;
  for (const Dimension &dimension : layout.getDimensions()) {
    for (const Step &step : dimension.getSteps()) {
      sizes.push_back(step.size.getFactor());
      strides.push_back(step.stride.getFactor());
    }
  }
  return {reshape(x[0]->gather(sizes, strides, layout.getOffset().estimate(1)),
                  getSizes(op))};
}

static Results evaluateOp(ConcatOp op, Operands x) {
  size_t axis = getAxis(op.getAxis(), *x[0]);
  int64_t outer = llvm::product_of(getSizes(op).take_front(axis));
  Tensor result(getSizes(op));
  auto next = result.values.begin();
  for (int64_t index = 0; index < outer; ++index) {
    for (const Tensor *input : x) {
      int64_t run = llvm::size(input->values) / outer;
      next = std::copy_n(&input->values[index * run], run, next);
    }
  }
  return {result};
}

static Results evaluateOp(PackOp, Operands x) { return {*x[0]}; }

Results reference::evaluate(Operation *op, Operands operands) {
  return TypeSwitch<Operation *, Results>(op)
      .Case<arith::ConstantOp, LinearOp, MatmulOp, ScaleOp, RescaleOp,
            SoftmaxOp, LayerNormOp, ReduceOp, ElementwiseOp, AttentionOp,
            ReshapeOp, TransposeOp, SplitOp, SliceOp, BroadcastOp, ViewOp,
            ConcatOp, PackOp>(
          [&](auto typed) { return evaluateOp(typed, operands); })
      .DefaultUnreachable("not an op of a verified graph");
}

Results reference::interpret(func::FuncOp function, ArrayRef<Tensor> inputs,
                             Evaluator evaluator) {
  struct Live {
    Tensor tensor;
    unsigned remainingUses = 0;
  };
  DenseMap<Value, Live> live;
  auto define = [&](Value value, Tensor tensor) {
    live[value] = {std::move(tensor), value.getNumUses()};
  };
  for (auto [argument, input] :
       llvm::zip_equal(function.getArguments(), inputs))
    define(argument, input);

  for (Operation &op : function.front().without_terminator()) {
    Results results =
        evaluator(&op, llvm::map_to_vector(op.getOperands(), [&](Value value) {
          return &std::as_const(live).at(value).tensor;
        }));
    for (Value operand : op.getOperands())
      if (--live[operand].remainingUses == 0)
        live.erase(operand);
    for (auto [value, tensor] : llvm::zip_equal(op.getResults(), results))
      define(value, std::move(tensor));
  }
  return llvm::map_to_vector<2>(
      function.front().getTerminator()->getOperands(),
      [&](Value value) { return live.at(value).tensor; });
}
