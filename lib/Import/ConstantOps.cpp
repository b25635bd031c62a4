//===- ConstantOps.cpp - Ops that make tables and masks -------------------===//
//
// Exporters leave the code that builds position tables, index tables and masks
// in the graph. These ops exist only at compile time.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "Scalar.h"
#include "Selection.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Gives a constant of the same kind as the first input.
static void giveLikeInput(Node &n, Tensor tensor) {
  if (!n.hasFailed())
    n.give(n.b.constant(std::move(tensor), isBoolean(n[0])));
}

static void importConstant(Node &n) {
  const onnx::AttributeProto *attribute =
      n.proto.attribute_size() == 1 ? &n.proto.attribute(0) : nullptr;
  StringRef name = attribute ? StringRef(attribute->name()) : "";
  onnx::TensorProto listed;
  listed.set_data_type(name.starts_with("value_int")
                           ? onnx::TensorProto::INT64
                           : onnx::TensorProto::FLOAT);
  if (name == "value_int") {
    listed.add_int64_data(attribute->i());
  } else if (name == "value_float") {
    listed.add_float_data(attribute->f());
  } else if (name == "value_ints" || name == "value_floats") {
    *listed.mutable_int64_data() = attribute->ints();
    *listed.mutable_float_data() = attribute->floats();
    listed.add_dims(attribute->ints_size() + attribute->floats_size());
  } else if (name != "value") {
    return n.fail("only dense constants of numbers are supported");
  }
  if (auto item =
          n.importer.importTensor(name == "value" ? attribute->t() : listed))
    n.give(*item);
}

static void importConstantOfShape(Node &n) {
  const onnx::AttributeProto *given =
      n.findAttribute("value", onnx::AttributeProto::TENSOR);
  std::optional<Item> item =
      given ? n.importer.importTensor(given->t()) : Item{n.b.constant(0.0)};
  std::optional<Shape> shape = n.getExtents(0);
  if (!item || !shape)
    return;
  if (!item->value)
    return n.fail("expected one value");
  if (!n.checkShape(*shape))
    return;
  if (getElementCount(*shape) == 0) {
    item->value = nullptr;
    item->emptyShape = *shape;
  } else {
    item->value = n.b.broadcast(n.b.reshape(item->value, {}), *shape);
  }
  n.give(*item);
}

static void importRange(Node &n) {
  std::optional<double> start = n.getScalar(0), delta = n.getScalar(2);
  if (start == 0 && delta == 1 && n[1] && n.b.holdsSizes(n[1])) {
    Shape size = n.getExtents(1).value_or(Shape());
    if (size.size() == 1 && n.checkShape(size))
      return n.give({n.b.range(size[0]), /*isInteger=*/true});
  }
  std::optional<double> limit = n.getScalar(1);
  if (!start || !limit || !delta)
    return;
  // The count comes from the f32 values that the model would have.
  auto round = [&](double x) { return n.getItem(0).isInteger ? x : float(x); };
  double first = *start, step = *delta;
  double span = std::ceil(round(round(*limit) - round(first)) / round(step));
  if (!std::isfinite(span))
    return n.fail("the range has no end");
  int64_t count = FoldingBuilder::toInteger(std::max(span, 0.0));
  if (count == 0)
    return n.give({nullptr, n.getItem(0).isInteger, Extent(0)});
  if (!n.canFold(count))
    return;
  Tensor range(count);
  for (auto [index, value] : llvm::enumerate(range.values))
    value = first + double(index) * step;
  giveLikeInput(n, std::move(range));
}

static void importCumSum(Node &n) {
  std::optional<int64_t> axis = n.normalize(
      FoldingBuilder::toInteger(n.getScalar(1).value_or(0)), n.getRank(0));
  if (n.hasFailed() || !n[0])
    return;
  Value repeated = n.b.dropRunTimeAxes(n[0]);
  const Tensor *input = n.b.evaluate(repeated);
  if (!input)
    return n.failNotFixed("input 0", repeated);
  if (!n.getFixed(n.getShape(0)[*axis]))
    return;
  if (!n.canFold(input->shape, /*stepsEach=*/2))
    return;
  Tensor sums(input->shape);
  int64_t stride = computeStrides(sums.shape)[*axis], size = sums.shape[*axis];
  int64_t count = llvm::size(sums.values);
  bool isReversed = n.getInt("reverse", 0),
       isExclusive = n.getInt("exclusive", 0);
  for (int64_t done : llvm::seq(count)) {
    int64_t position = isReversed ? count - 1 - done : done;
    int64_t previous = isReversed ? position + stride : position - stride;
    double &sum = sums.values[position];
    if (done / stride % size > 0)
      sum = sums.values[previous] + (isExclusive ? input->values[previous] : 0);
    if (!isExclusive)
      sum += input->values[position];
  }
  n.give(n.b.broadcast(n.b.constant(std::move(sums)), n.getShape(0)));
}

static void importOneHot(Node &n) {
  auto depth = n.getIntegers(1);
  std::optional<int64_t> axis =
      n.normalize(n.getInt("axis", -1), n.getRank(0) + 1);
  const Tensor *given = n.getConstant(0);
  if (n.hasFailed() || depth->size() != 1 || depth->front() < 1 ||
      !n.canFold(*depth))
    return n.fail("expected one positive depth");
  Tensor indices = *given;
  for (double &index : indices.values)
    index = std::trunc(index);
  Shape indexShape = n.getShape(0);
  indexShape.insert(indexShape.begin() + *axis, 1);
  SmallVector<int64_t> classShape(indexShape.size(), 1);
  if (!n.checkShape(indexShape))
    return;
  classShape[*axis] = depth->front();
  Tensor classes(classShape);
  std::iota(classes.values.begin(), classes.values.end(), 0);
  Value result =
      compute(n.b,
              {n.b.reshape(n.b.constant(std::move(indices)), indexShape),
               n.b.constant(std::move(classes)), n.b.slice(n[2], 0, 0, 1),
               n.b.slice(n[2], 0, 1, 1)},
              [&](Scalars x) {
                auto isAt = [&](Scalar index) {
                  return index.compare(arith::CmpFPredicate::OEQ, x[1]);
                };
                return select(isAt(x[0]).apply<arith::OrIOp>(
                                  isAt(x[0] + double(depth->front()))),
                              x[3], x[2]);
              });
  n.give({result, n.getItem(2).isInteger});
}

static void importTrilu(Node &n) {
  Shape shape = n.getShape(0);
  int64_t diagonal =
      n.has(1) ? FoldingBuilder::toInteger(n.getScalar(1).value_or(0)) : 0;
  bool isUpper = n.getInt("upper", 1);
  if (!n.normalize(-2, n.getRank(0)))
    return;
  SmallVector<int64_t> sizes{n.getFixed(shape.end()[-2]).value_or(0),
                             n.getFixed(shape.back()).value_or(0)};
  if (!n[0] || !n.canFold(sizes, /*stepsEach=*/2))
    return;
  Tensor keep(sizes);
  for (int64_t position : llvm::seq(llvm::size(keep.values))) {
    int64_t above = position % sizes[1] - position / sizes[1] - diagonal;
    keep.values[position] = isUpper ? above >= 0 : above <= 0;
  }
  Value zero = n.b.constant(0.0, isBoolean(n[0]));
  n.give(compute(
      n.b, {n.b.constant(std::move(keep), /*isBoolean=*/true), n[0], zero},
      [](Scalars x) { return select(x[0], x[1], x[2]); }));
}

/// Returns `index` counted from the front of an axis of `size`.
static int64_t checkIndex(Node &n, double index, int64_t size) {
  if (index >= double(-size) && index < double(size))
    return llvm::mod(int64_t(index), size);
  n.fail("an index is out of range for size " + Twine(size));
  return 0;
}

/// For input 1 as tuples of indices into the first input, returns each tuple's
/// row when the indexed axes are taken as one.
static SmallVector<int64_t> getIndexedRows(Node &n, size_t &axisCount) {
  const Tensor *indices = n.getConstant(1);
  Shape shape = n.getShape(0);
  if (indices &&
      (indices->shape.empty() || indices->shape.back() > n.getRank(0)))
    n.fail("the indices do not fit the data's rank");
  if (n.hasFailed() || !n.canFold(indices->shape))
    return {};
  axisCount = indices->shape.back();
  auto sizes = llvm::map_to_vector(
      ArrayRef(shape).take_front(axisCount),
      [&](const Extent &size) { return n.getFixed(size).value_or(1); });
  SmallVector<int64_t> rows(indices->values.size() / axisCount);
  for (auto [position, index] : llvm::enumerate(indices->values)) {
    int64_t size = sizes[position % axisCount];
    int64_t &row = rows[position / axisCount];
    row = row * size + checkIndex(n, index, size);
  }
  return rows;
}

static void importGatherND(Node &n) {
  if (n.getInt("batch_dims", 0) != 0)
    return n.fail("batch_dims is not supported");
  size_t axisCount = 0;
  SmallVector<int64_t> rows = getIndexedRows(n, axisCount);
  if (n.hasFailed())
    return;
  Shape from = n.getShape(0), to = n.getShape(1);
  ArrayRef<Extent> rest = ArrayRef(from).drop_front(axisCount);
  Value matrix =
      n.b.reshape(n[0], {getElementCount(ArrayRef(from).take_front(axisCount)),
                         getElementCount(rest)});
  to.pop_back();
  llvm::append_range(to, rest);
  n.give(n.b.reshape(takeIndices(n, matrix, 0, rows), to));
}

static void importScatterND(Node &n) {
  n.getChoice("reduction", {"none"});
  if (n.getItem(1).isEmpty() && n.getRank(1) > 0 && n.getShape(1).back() != 0)
    return n.give(n.getItem(0));
  if (!n[0] || !n[1] || !n[2])
    return;
  if (!n.b.isConstant(n[0]) || !n.b.isConstant(n[1]) || !n.b.isConstant(n[2]))
    return n.give(replaceBlock(n));
  size_t axisCount = 0;
  SmallVector<int64_t> rows = getIndexedRows(n, axisCount);
  const Tensor *data = n.getConstant(0), *updates = n.getConstant(2);
  if (n.hasFailed())
    return;
  size_t width = llvm::product_of(ArrayRef(data->shape).drop_front(axisCount));
  if (updates->values.size() != rows.size() * width)
    return n.fail("expected one update for each index");
  Tensor result = *data;
  for (auto [index, row] : llvm::enumerate(rows))
    std::copy_n(&updates->values[index * width], width,
                &result.values[row * width]);
  giveLikeInput(n, std::move(result));
}

static void importGatherElements(Node &n) {
  const Tensor *data = n.getConstant(0), *indices = n.getConstant(1);
  std::optional<int64_t> axis = n.normalize(n.getInt("axis", 0), n.getRank(0));
  if (n.getRank(0) != n.getRank(1))
    n.fail("the indices and the data differ in rank");
  if (n.hasFailed() || !n.canFold(indices->shape, 2 + 2 * n.getRank(0)))
    return;
  Tensor result = *indices;
  SmallVector<int64_t> from = computeStrides(data->shape),
                       to = computeStrides(result.shape);
  for (auto [position, value] : llvm::enumerate(result.values)) {
    SmallVector<int64_t> index = delinearize(int64_t(position), to);
    for (auto [at, coordinate, size] : llvm::enumerate(index, data->shape))
      coordinate = checkIndex(
          n, int64_t(at) == *axis ? value : double(coordinate), size);
    value = data->values[linearize(index, from)];
  }
  giveLikeInput(n, std::move(result));
}

void importer::addConstantOps(Handlers &ops) {
  ops["Constant"] = importConstant;
  ops["ConstantOfShape"] = importConstantOfShape;
  ops["Range"] = importRange;
  ops["CumSum"] = importCumSum;
  ops["OneHot"] = importOneHot;
  ops["Trilu"] = importTrilu;
  ops["GatherND"] = importGatherND;
  ops["ScatterND"] = importScatterND;
  ops["GatherElements"] = importGatherElements;
}
