//===- WeightEvaluator.cpp - Weights at compile time ----------------------===//

#include "vitattn/Dialect/VitAttn/Transforms/WeightEvaluator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

template <int64_t Bytes>
static void copyPanels(const WeightElements &source, int64_t axis, char *target,
                       int64_t rowStride, int64_t panelWidth) {
  const Layout &layout = source.layout;
  std::vector<int64_t> rows = listOffsets(layout.join(0, axis));
  std::vector<int64_t> columns =
      listOffsets(layout.join(axis, layout.getRank()));
  const char *base = source.data + layout.getOffset().estimate(1) * Bytes;
  for (ArrayRef<int64_t> rest = columns; !rest.empty();) {
    ArrayRef<int64_t> panel = rest.take_front(panelWidth);
    rest = rest.drop_front(panel.size());
    for (int64_t row : rows) {
      for (auto [index, column] : llvm::enumerate(panel))
        std::memcpy(target + index * Bytes, base + (row + column) * Bytes,
                    Bytes);
      target += rowStride * Bytes;
    }
  }
}

void WeightElements::copyMatrix(int64_t axis, char *target, int64_t rowStride,
                                int64_t panelWidth) const {
  (elementBytes == 1 ? copyPanels<1> : copyPanels<4>)(*this, axis, target,
                                                      rowStride, panelWidth);
}

void WeightElements::forEachRow(
    function_ref<void(int64_t, ArrayRef<float>)> callback) const {
  int64_t lastAxis = std::max<int64_t>(layout.getRank() - 1, 0);
  std::vector<int64_t> rows = listOffsets(layout.join(0, lastAxis)),
                       columns =
                           listOffsets(layout.join(lastAxis, layout.getRank()));
  std::vector<float> values(columns.size());
  int64_t offset = layout.getOffset().estimate(1);
  for (auto [number, row] : llvm::enumerate(rows)) {
    for (size_t column = 0; column < values.size(); ++column)
      values[column] = readFloat(data, offset + row + columns[column]);
    callback(int64_t(number), values);
  }
}

/// Multiplies the row-major `elements` of `shape` by `factors`, broadcast.
static void multiply(float *elements, ArrayRef<Extent> shape,
                     WeightElements factors) {
  factors.layout = factors.layout.broadcast(shape);
  factors.forEachRow([&](int64_t, ArrayRef<float> row) {
    for (float factor : row)
      *elements++ *= factor;
  });
}

void WeightEvaluator::expectRead(Value weight) {
  if (readsLeft[weight]++ == 0)
    expectWrite(weight);
}

void WeightEvaluator::expectWrite(Value weight) {
  for (Value operand : weight.getDefiningOp()->getOperands())
    expectRead(operand);
}

void WeightEvaluator::write(Value weight, char *target) {
  Operation *op = weight.getDefiningOp();
  int64_t bytes = getElementBytes(getElementTypeOrSelf(weight)),
          size = getStoredBytes(weight);
  Shape shape = getShape(weight);
  auto countFrom = [](ArrayRef<Extent> extents, int64_t axis) {
    return getElementCount(extents.drop_front(axis)).getFactor();
  };

  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (std::optional<ArrayRef<char>> raw = getRawData(constant))
      llvm::copy(*raw, target);
    else
      std::copy_n(
          cast<DenseElementsAttr>(constant.getValue()).value_begin<bool>(),
          size, target);
  } else if (auto pack = dyn_cast<PackOp>(op)) {
    int64_t width = getPanelWidth(weight);
    read(pack.getInput()).copyMatrix(1, target, width, width);
  } else if (auto concat = dyn_cast<ConcatOp>(op)) {
    int64_t axis = normalizeAxis(concat.getAxis(), weight);
    for (Value input : concat.getInputs()) {
      read(input).copyMatrix(axis, target, countFrom(shape, axis));
      target += countFrom(getShape(input), axis) * bytes;
    }
  } else if (int64_t axis = llvm::size(shape) / 2; isa<ViewOpInterface>(op)) {
    evaluate(weight).copyMatrix(axis, target, countFrom(shape, axis));
  } else {
    read(op->getOperand(0)).copyMatrix(axis, target, countFrom(shape, axis));
    auto *elements = reinterpret_cast<float *>(target);
    if (auto rescale = dyn_cast<RescaleOp>(op))
      return multiply(elements, shape, read(rescale.getFactors()));
    float factor = cast<ScaleOp>(op).getFactor().convertToFloat();
    for (float &element : MutableArrayRef(elements, size / bytes))
      element *= factor;
  }
}

WeightElements WeightEvaluator::read(Value weight) {
  WeightElements elements =
      kept.contains(weight) ? kept[weight] : evaluate(weight);
  if (--readsLeft[weight] > 0)
    kept[weight] = elements;
  else
    kept.erase(weight);
  return elements;
}

WeightElements WeightEvaluator::evaluate(Value weight) {
  int64_t bytes = getElementBytes(getElementTypeOrSelf(weight));
  if (std::optional<Layout> view = getViewLayout(weight)) {
    Value input = weight.getDefiningOp()->getOperand(0);
    WeightElements source = read(input);
    if (std::optional<Layout> composed = view->compose(source.layout))
      return {source.owner, source.data, bytes, *composed};
    int64_t count = getElementCount(getShape(input)).getFactor();
    auto dense = std::make_shared<char[]>(count * bytes);
    source.copyMatrix(0, dense.get(), count);
    return {dense, dense.get(), bytes, *view};
  }
  if (auto constant = weight.getDefiningOp<arith::ConstantOp>())
    if (std::optional<ArrayRef<char>> raw = getRawData(constant))
      return {nullptr, raw->data(), bytes, getStoredLayout(weight)};
  auto owner = std::make_shared<char[]>(getStoredBytes(weight));
  write(weight, owner.get());
  return {owner, owner.get(), bytes, getStoredLayout(weight)};
}
