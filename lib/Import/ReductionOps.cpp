//===- ReductionOps.cpp - Softmax, reductions and norms -------------------===//

#include "Node.h"
#include "Scalar.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Applies `function` to `tensor` with its axes from `axis` on joined into one.
static Value onTrailingAxes(FoldingBuilder &b, Value tensor, int64_t axis,
                            function_ref<Value(Value)> function) {
  if (!tensor)
    return nullptr;
  Shape shape = getShape(tensor), joined(ArrayRef(shape).take_front(axis));
  joined.push_back(getElementCount(ArrayRef(shape).drop_front(axis)));
  return b.reshape(function(b.reshape(tensor, joined)), shape);
}

static void importSoftmax(Node &n) {
  // Before opset 13, it covered every axis from the given one on.
  bool isOld = n.opset < 13;
  std::optional<int64_t> axis =
      n.normalize(n.getInt("axis", isOld ? 1 : -1), n.getRank(0));
  if (!axis)
    return;
  n.give(isOld ? onTrailingAxes(n.b, n[0], *axis,
                                [&](Value x) { return n.b.softmax(x); })
               : n.b.softmax(n[0], *axis));
}

/// Reduces each of `axes` to size 1. Neighbouring axes go in one step.
static Value reduceAxes(FoldingBuilder &b, Value tensor,
                        SmallVector<int64_t> axes, Reduction kind) {
  llvm::sort(axes);
  while (tensor && !axes.empty()) {
    Shape shape = getShape(tensor);
    int64_t axis = axes.pop_back_val();
    for (; !axes.empty() && axes.back() == axis - 1; axis = axes.pop_back_val())
      shape[axis - 1] = shape[axis - 1] * std::exchange(shape[axis], 1);
    tensor = b.reduce(b.reshape(tensor, shape), axis, kind);
  }
  return tensor;
}

static Value negate(FoldingBuilder &b, Value x) {
  return b.map<arith::NegFOp>(x);
}

static Value getNorm(FoldingBuilder &b, Value x, ArrayRef<int64_t> axes,
                     int64_t power) {
  Value terms = power == 1 ? b.map<math::AbsFOp>(x) : multiply(b, x, x);
  Value sum = reduceAxes(b, terms, llvm::to_vector(axes), Reduction::Sum);
  return power == 1 ? sum : b.map<math::SqrtOp>(sum);
}

/// Only shapes are multiplied out in practice.
static Value multiplyOut(Node &n, ArrayRef<int64_t> axes) {
  bool isWhole = n.getItem(0).isInteger && llvm::size(axes) == n.getRank(0);
  std::optional<Shape> factors = isWhole ? n.getExtents(0) : std::nullopt;
  if (!factors) {
    n.fail("only the product of a whole integer tensor is supported");
    return nullptr;
  }
  return n.createIntegers(SmallVector<int64_t>(axes.size(), 1),
                          getElementCount(*factors));
}

static void importReduce(Node &n) {
  auto axes = n.getInt("noop_with_empty_axes", 0)
                  ? n.getAxes(1)
                  : n.getAxes(1, n.getAllAxes());
  if (!axes)
    return;

  StringRef kind = StringRef(n.proto.op_type()).drop_front(strlen("Reduce"));
  if (isBoolean(n[0]))
    return n.fail("booleans cannot be reduced; cast them to float32 first");
  if (kind != "Prod")
    n.getNumbers(0);
  if (kind == "Mean" || kind == "L2")
    n.requireFloats("this reduction");
  FoldingBuilder &b = n.b;
  Value result;
  if (kind == "Prod")
    result = multiplyOut(n, *axes);
  else if (kind == "L1" || kind == "L2")
    result = getNorm(b, n[0], *axes, kind == "L1" ? 1 : 2);
  else if (kind == "Min")
    result = negate(b, reduceAxes(b, negate(b, n[0]), *axes, Reduction::Max));
  else if (kind == "SumSquare")
    result = reduceAxes(b, multiply(b, n[0], n[0]), *axes, Reduction::Sum);
  else
    result =
        reduceAxes(b, n[0], *axes,
                   symbolizeReduction(kind.lower()).value_or(Reduction::Sum));

  Shape kept;
  for (auto [axis, size] : llvm::enumerate(n.getShape(0)))
    if (!llvm::is_contained(*axes, axis))
      kept.push_back(size);
  n.give(n.getInt("keepdims", 1) ? result : b.reshape(result, kept));
}

static auto globalPool(Reduction kind) {
  return [kind](Node &n) {
    if (n.normalize(2, n.getRank(0)))
      n.give(reduceAxes(n.b, n[0],
                        llvm::to_vector(llvm::seq<int64_t>(2, n.getRank(0))),
                        kind));
  };
}

static void importLpNormalization(Node &n) {
  std::optional<int64_t> axis = n.normalize(n.getInt("axis", -1), n.getRank(0));
  if (!axis)
    return;
  int64_t power = n.getInt("p", 2);
  if (power != 1 && power != 2)
    return n.fail("p must be 1 or 2");
  Value norm = getNorm(n.b, n[0], *axis, power);
  n.give(compute(n.b, {n[0], norm}, [](Scalars x) {
    return select(x[1].compare(arith::CmpFPredicate::OEQ, x[1].with(0)), x[1],
                  x[0] / x[1]);
  }));
}

static auto layerNorm(bool isRMS) {
  return [isRMS](Node &n) {
    std::optional<int64_t> axis =
        n.normalize(n.getInt("axis", -1), n.getRank(0));
    if (!axis)
      return;
    Value result = onTrailingAxes(n.b, n[0], *axis, [&](Value x) {
      return n.b.layerNorm(x, n.getFloat("epsilon", 1e-5F), isRMS);
    });
    result = multiply(n.b, result, n[1]);
    n.give(n.has(2) ? add(n.b, result, n[2]) : result);
  };
}

/// Returns a vector input shaped to broadcast along axis 1 of a `rank` tensor.
static Value getPerChannel(Node &n, size_t index, int64_t rank) {
  Shape shape(rank - 1, 1);
  shape.front() = getElementCount(n.getShape(index));
  return n.b.reshape(n[index], shape);
}

/// InstanceNormalization is the case of one channel in each group.
static void importGroupNorm(Node &n) {
  if (!n.normalize(1, n.getRank(0)))
    return;
  Shape shape = n.getShape(0);
  Extent groups = n.proto.op_type() == "GroupNormalization"
                      ? n.getInt("num_groups", 0)
                      : shape[1];
  std::optional<Extent> members = shape[1].divide(groups);
  if (!members || groups.getFactor() < 1)
    return n.fail("the groups do not divide the channels");
  Extent pixels = getElementCount(ArrayRef(shape).drop_front(2));
  Value result =
      n.b.layerNorm(n.b.reshape(n[0], {shape[0], groups, *members * pixels}),
                    n.getFloat("epsilon", 1e-5F));
  // Before opset 21, the gain and shift were for each group.
  int64_t rank = 3;
  if (getElementCount(n.getShape(1)) != groups) {
    result = n.b.reshape(result, shape);
    rank = n.getRank(0);
  }
  result = add(n.b, multiply(n.b, result, getPerChannel(n, 1, rank)),
               getPerChannel(n, 2, rank));
  n.give(n.b.reshape(result, shape));
}

static void importBatchNorm(Node &n) {
  if (n.getInt("training_mode", 0) || n.wantsOutput(1))
    return n.fail(
        "the model is in training mode; call eval() before exporting");
  if (!n.normalize(1, n.getRank(0)))
    return;
  auto get = [&](size_t index) {
    return getPerChannel(n, index, n.getRank(0));
  };
  Value gain = compute(n.b, {get(1), get(4)}, [&](Scalars x) {
    return x[0] / sqrt(x[1] + n.getFloat("epsilon", 1e-5F));
  });
  n.give(compute(n.b, {n[0], get(3), gain, get(2)},
                 [](Scalars x) { return (x[0] - x[1]) * x[2] + x[3]; }));
}

void importer::addReductionOps(Handlers &ops) {
  ops["Softmax"] = importSoftmax;
  ops["ReduceSum"] = ops["ReduceMean"] = ops["ReduceMax"] = ops["ReduceMin"] =
      importReduce;
  ops["ReduceL1"] = ops["ReduceL2"] = ops["ReduceSumSquare"] =
      ops["ReduceProd"] = importReduce;
  ops["GlobalAveragePool"] = globalPool(Reduction::Mean);
  ops["GlobalMaxPool"] = globalPool(Reduction::Max);
  ops["LpNormalization"] = importLpNormalization;
  ops["LayerNormalization"] = layerNorm(/*isRMS=*/false);
  ops["RMSNormalization"] = layerNorm(/*isRMS=*/true);
  ops["GroupNormalization"] = ops["InstanceNormalization"] = importGroupNorm;
  ops["BatchNormalization"] = importBatchNorm;
}
