//===- Interpreter.cpp - The graph's meaning, in float64 ------------------===//

#include "vitattn/Reference/Interpreter.h"

#include "ScalarFunction.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Endian.h"

#include <cmath>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::reference;

using Dims = SmallVector<int64_t>;
using Results = SmallVector<Tensor, 2>;

namespace {
/// An op's operands, and the sizes that its types and layouts may name.
struct Operands : ArrayRef<const Tensor *> {
  int64_t evaluate(const Extent &extent) const {
    int64_t product = extent.getFactor();
    for (StringRef name : extent.getSymbols())
      product *= sizes.at(name);
    return product;
  }

  /// Returns the shape in a tensor's type, where a `?` without a name stays.
  Dims getDeclaredShape(Value tensor) const {
    auto type = cast<RankedTensorType>(tensor.getType());
    Dims shape(type.getShape());
    if (auto named = dyn_cast_if_present<ExtentsAttr>(type.getEncoding()))
      for (const Extent &extent : named.getExtents())
        *llvm::find(shape, ShapedType::kDynamic) = evaluate(extent);
    return shape;
  }

  const Sizes &sizes;
};
} // namespace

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
                    int64_t step, Value result) {
  Dims shape = tensor.shape;
  shape[axis] = cast<ShapedType>(result.getType()).getDimSize(axis);
  SmallVector<int64_t> strides = computeStrides(tensor.shape);
  int64_t offset = start * strides[axis];
  strides[axis] *= shape[axis] == 1 ? 0 : step;
  return tensor.gather(shape, strides, offset);
}

/// Widens `shape` to what it and `other` broadcast to.
static void widen(Dims &shape, ArrayRef<int64_t> other) {
  if (other.size() > shape.size())
    shape.insert(shape.begin(), other.size() - shape.size(), 1);
  for (auto [size, wanted] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(other)))
    size = std::max(size, wanted);
}

/// The leading dimensions of both factors broadcast, and with those in `batch`.
static Tensor multiply(const Tensor &lhs, const Tensor &rhs, Dims batch = {}) {
  int64_t rows = lhs.shape.end()[-2], columns = rhs.shape.back();
  int64_t depth = lhs.shape.back();
  widen(batch, ArrayRef(lhs.shape).drop_back(2));
  widen(batch, ArrayRef(rhs.shape).drop_back(2));
  auto withMatrix = [&](int64_t height, int64_t width) {
    Dims result = batch;
    result.append({height, width});
    return result;
  };
  Tensor left = lhs.broadcast(withMatrix(rows, depth));
  Tensor right = rhs.broadcast(withMatrix(depth, columns));

  Tensor result(withMatrix(rows, columns));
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

static Tensor applyFused(Region &region, const Tensor &first,
                         ArrayRef<const Tensor *> extras) {
  SmallVector<const Tensor *> arguments{&first};
  llvm::append_range(arguments, extras);
  return applyRegion(region, arguments, first.shape);
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

static double readElement(Type type, const char *bytes) {
  if (type.isF32())
    return llvm::support::endian::read<float>(bytes, llvm::endianness::little);
  if (type.isInteger(1))
    return *bytes != 0;
  APInt bits(16, llvm::support::endian::read16le(bytes));
  return APFloat(cast<FloatType>(type).getFloatSemantics(), bits)
      .convertToDouble();
}

static Results evaluateOp(arith::ConstantOp op, Operands x) {
  Tensor result(x.getDeclaredShape(op));
  Type type = getElementTypeOrSelf(op.getType());
  auto dense = dyn_cast<DenseElementsAttr>(op.getValue());
  if (dense && type.isInteger(1)) {
    llvm::copy(dense.getValues<bool>(), result.values.begin());
    return {result};
  }
  ArrayRef<char> bytes =
      dense ? dense.getRawData()
            : cast<DenseResourceElementsAttr>(op.getValue()).getData();
  // A splat has one element, and so a stride of 0.
  size_t stride =
      dense && dense.isSplat() ? 0 : bytes.size() / result.values.size();
  for (auto [index, value] : llvm::enumerate(result.values))
    value = readElement(type, &bytes[index * stride]);
  return {result};
}

static Results evaluateOp(LinearOp op, Operands x) {
  int64_t depth = x[1]->shape[0], width = x[1]->shape[1];
  int64_t rows = llvm::size(x[0]->values) / depth;
  Tensor result = multiply(reshape(*x[0], {rows, depth}), *x[1]);
  if (op.getBias())
    for (auto [index, value] : llvm::enumerate(result.values))
      value += x[2]->values[index % width];
  result.shape = x[0]->shape;
  result.shape.back() = width;
  return {
      applyFused(op.getEpilogue(), result, x.take_back(op.getExtras().size()))};
}

static Results evaluateOp(MatmulOp op, Operands x) {
  return {
      multiply(*x[0], op.getTransposeRhs() ? swapAxes(*x[1], -1, -2) : *x[1])};
}

static Results evaluateOp(ScaleOp op, Operands x) {
  return {scale(*x[0], op.getFactor())};
}

static Results evaluateOp(RescaleOp op, Operands x) {
  Tensor result = x[1]->broadcast(x[0]->shape);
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
  Dims shape;
  for (const Tensor *input : x)
    widen(shape, input->shape);
  return {applyRegion(op.getBody(), x, shape)};
}

static Results evaluateOp(AttentionOp op, Operands x) {
  Dims batch(ArrayRef(x[2]->shape).drop_back(2));
  Tensor scores =
      scale(multiply(*x[0], swapAxes(*x[1], -1, -2), batch), op.getScale());
  Tensor weights =
      softmaxOfRows(applyFused(op.getScores(), scores, x.drop_front(3)));
  if (op.getZeroNanRows())
    std::ranges::replace_if(
        weights.values, [](double value) { return std::isnan(value); }, 0);
  Results results{multiply(weights, *x[2])};
  if (std::optional<int64_t> heads = op.getAveragedHeads()) {
    int64_t queries = weights.shape.end()[-2], keys = weights.shape.back();
    int64_t groups = llvm::size(weights.values) / (*heads * queries * keys);
    weights = reshape(reduce(reshape(weights, {groups, *heads, queries, keys}),
                             1, Reduction::Mean),
                      {groups, queries, keys});
  }
  if (op.getWeights())
    results.push_back(std::move(weights));
  return results;
}

/// A single `?` takes what the other dimensions leave. Several take the input's
/// `?`s in order.
static Results evaluateOp(ReshapeOp op, Operands x) {
  Dims shape = x.getDeclaredShape(op), open;
  for (auto [axis, size] : llvm::enumerate(x[0]->shape))
    if (op.getInput().getType().isDynamicDim(axis))
      open.push_back(size);
  if (llvm::count(shape, ShapedType::kDynamic) == 1)
    open = {llvm::size(x[0]->values) / llvm::product_of(llvm::filter_to_vector(
                                           shape, ShapedType::isStatic))};
  ArrayRef<int64_t> rest = open;
  for (int64_t &size : shape)
    size = ShapedType::isDynamic(size) ? rest.consume_front() : size;
  return {reshape(*x[0], shape)};
}

static Results evaluateOp(TransposeOp op, Operands x) {
  return {x[0]->transpose(op.getPerm())};
}

static Results evaluateOp(SplitOp op, Operands x) {
  size_t axis = getAxis(op.getAxis(), *x[0]);
  Results parts;
  for (int64_t start = 0; Value part : op.getParts()) {
    parts.push_back(slice(*x[0], axis, start, 1, part));
    start += parts.back().shape[axis];
  }
  return parts;
}

static Results evaluateOp(SliceOp op, Operands x) {
  return {slice(*x[0], getAxis(op.getAxis(), *x[0]), op.getStart(),
                op.getStep(), op)};
}

static Results evaluateOp(BroadcastOp op, Operands x) {
  Dims shape = x.getDeclaredShape(op);
  widen(shape, x[0]->shape); // A `?` is negative, so it takes the input's size.
  return {x[0]->broadcast(shape)};
}

static Results evaluateOp(ViewOp op, Operands x) {
  Layout layout = op.getLayout();
  Dims shape, sizes, strides;
  for (const Dimension &dimension : layout.getDimensions()) {
    shape.push_back(1);
    for (const Step &step : dimension.getSteps()) {
      shape.back() *= sizes.emplace_back(x.evaluate(step.size));
      strides.push_back(x.evaluate(step.stride));
    }
  }
  int64_t offset = 0;
  for (const Extent &term : layout.getOffset().getTerms())
    offset += x.evaluate(term);
  return {reshape(x[0]->gather(sizes, strides, offset), shape)};
}

static Results evaluateOp(ConcatOp op, Operands x) {
  size_t axis = getAxis(op.getAxis(), *x[0]);
  Dims shape = x[0]->shape;
  for (const Tensor *input : x.drop_front())
    shape[axis] += input->shape[axis];
  int64_t outer = llvm::product_of(ArrayRef(shape).take_front(axis));
  Tensor result(shape);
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

Results reference::evaluate(Operation *op, ArrayRef<const Tensor *> operands,
                            const Sizes &sizes) {
  return TypeSwitch<Operation *, Results>(op)
      .Case<arith::ConstantOp, LinearOp, MatmulOp, ScaleOp, RescaleOp,
            SoftmaxOp, LayerNormOp, ReduceOp, ElementwiseOp, AttentionOp,
            ReshapeOp, TransposeOp, SplitOp, SliceOp, BroadcastOp, ViewOp,
            ConcatOp, PackOp>(
          [&](auto typed) { return evaluateOp(typed, {operands, sizes}); })
      .DefaultUnreachable("not an op of a verified graph");
}

Results reference::interpret(func::FuncOp function, ArrayRef<Tensor> inputs,
                             const Sizes &sizes, Evaluator evaluator) {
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
    Results results = evaluator(
        &op,
        llvm::map_to_vector(
            op.getOperands(),
            [&](Value value) { return &std::as_const(live).at(value).tensor; }),
        sizes);
    for (Value operand : op.getOperands())
      if (--live[operand].remainingUses == 0)
        live.erase(operand);
    for (auto [value, tensor] : llvm::zip_equal(op.getResults(), results))
      define(value, std::move(tensor));
  }
  return llvm::map_to_vector<2>(
      function.front().getTerminator()->getOperands(), [&](Value value) {
        // 16-bit floats are rounded only here, and where the graph casts them.
        Tensor result = live.at(value).tensor;
        if (Type type = getElementTypeOrSelf(value); type.isFloat(16))
          for (double &element : result.values)
            element = roundToFloat(type, element);
        return result;
      });
}
