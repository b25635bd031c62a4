//===- WeightBlob.cpp - Constants, evaluated into one block ---------------===//

#include "WeightBlob.h"

#include "NarrowPanels.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"
#include "vitattn/Dialect/VitAttn/IR/Halves.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

namespace {
/// The elements of an evaluated weight.
struct Elements {
  /// Empty when the elements lie in an attribute.
  std::shared_ptr<char[]> owner;
  const char *data = nullptr;
  Layout layout;
};

/// Evaluates each step of a weight once, however many others share it, and
/// keeps it until its last read.
class Evaluator {
public:
  /// Each `read` and `write` is announced first.
  void expectRead(Value weight);
  void expectWrite(Value weight);

  Elements read(Value weight);
  /// Stores `weight` in zeroed memory at `target`.
  void write(Value weight, char *target);

private:
  Elements evaluate(Value weight);

  DenseMap<Value, int64_t> readsLeft;
  DenseMap<Value, Elements> kept;
};
} // namespace

static int64_t getElementBytes(Value tensor) {
  return getElementBytes(getElementTypeOrSelf(tensor));
}

static bool isSplat(Value weight) {
  SplatElementsAttr splat;
  return matchPattern(weight, m_Constant(&splat));
}

/// A splat is stored as its one element.
static Layout getStoredLayout(Value weight) {
  Shape shape = getShape(weight);
  return isSplat(weight) ? Layout().broadcast(shape) : Layout::getDense(shape);
}

static int64_t getStoredBytes(Value weight) {
  Shape shape = getShape(weight);
  if (int64_t width = getPanelWidth(weight))
    shape.back() = int64_t(llvm::alignTo(shape.back().getFactor(), width));
  int64_t count = isSplat(weight) ? 1 : getElementCount(shape).getFactor();
  return count * getElementBytes(weight);
}

/// Copies `source` as the matrix whose columns are its axes from `axis` on.
/// Each `panelWidth` columns go to their own panel, with rows `rowStride`
/// elements apart.
template <int64_t Bytes>
static void copyMatrix(const Elements &source, int64_t axis, char *target,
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

static void copyMatrix(int64_t bytes, const Elements &source, int64_t axis,
                       char *target, int64_t rowStride,
                       int64_t panelWidth = INT64_MAX) {
  (bytes == 1 ? copyMatrix<1> : copyMatrix<4>)(source, axis, target, rowStride,
                                               panelWidth);
}

/// Multiplies the row-major `elements` of `shape` by `factors`, broadcast.
static void multiply(float *elements, ArrayRef<Extent> shape,
                     const Elements &factors) {
  int64_t lastAxis = std::max<int64_t>(llvm::size(shape) - 1, 0);
  Layout layout = factors.layout.broadcast(shape).asMatrices(0, lastAxis);
  std::vector<int64_t> columns = listOffsets(layout[exec::Columns]);
  int64_t offset = layout.getOffset().estimate(1);
  for (int64_t row : listOffsets(layout[exec::Rows]))
    for (int64_t column : columns)
      *elements++ *= readFloat(factors.data, offset + row + column);
}

void Evaluator::expectRead(Value weight) {
  if (readsLeft[weight]++ == 0)
    expectWrite(weight);
}

void Evaluator::expectWrite(Value weight) {
  for (Value operand : weight.getDefiningOp()->getOperands())
    expectRead(operand);
}

void Evaluator::write(Value weight, char *target) {
  Operation *op = weight.getDefiningOp();
  int64_t bytes = getElementBytes(weight), size = getStoredBytes(weight);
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
    copyMatrix(bytes, read(pack.getInput()), 1, target, width, width);
  } else if (auto concat = dyn_cast<ConcatOp>(op)) {
    int64_t axis = normalizeAxis(concat.getAxis(), weight);
    for (Value input : concat.getInputs()) {
      copyMatrix(bytes, read(input), axis, target, countFrom(shape, axis));
      target += countFrom(getShape(input), axis) * bytes;
    }
  } else {
    int64_t axis = llvm::size(shape) / 2;
    copyMatrix(bytes, read(op->getOperand(0)), axis, target,
               countFrom(shape, axis));
    auto *elements = reinterpret_cast<float *>(target);
    if (auto rescale = dyn_cast<RescaleOp>(op))
      return multiply(elements, shape, read(rescale.getFactors()));
    float factor = cast<ScaleOp>(op).getFactor().convertToFloat();
    for (float &element : MutableArrayRef(elements, size / bytes))
      element *= factor;
  }
}

Elements Evaluator::read(Value weight) {
  Elements elements = kept.contains(weight) ? kept[weight] : evaluate(weight);
  if (--readsLeft[weight] > 0)
    kept[weight] = elements;
  else
    kept.erase(weight);
  return elements;
}

Elements Evaluator::evaluate(Value weight) {
  if (std::optional<Layout> view = getViewLayout(weight)) {
    Value input = weight.getDefiningOp()->getOperand(0);
    Elements source = read(input);
    if (std::optional<Layout> composed = view->compose(source.layout))
      return {source.owner, source.data, *composed};
    int64_t count = getElementCount(getShape(input)).getFactor();
    auto dense = std::make_shared<char[]>(count * getElementBytes(input));
    copyMatrix(getElementBytes(input), source, 0, dense.get(), count);
    return {dense, dense.get(), *view};
  }
  if (auto constant = weight.getDefiningOp<arith::ConstantOp>())
    if (std::optional<ArrayRef<char>> raw = getRawData(constant))
      return {nullptr, raw->data(), getStoredLayout(weight)};
  auto owner = std::make_shared<char[]>(getStoredBytes(weight));
  write(weight, owner.get());
  return {owner, owner.get(), getStoredLayout(weight)};
}

/// Returns the shape in which a weight's matrices are stored by columns, each
/// padded for a GPU's asynchronous copies.
static Shape getTransposedShape(Value weight, Type element) {
  constexpr int64_t kCopyBytes = 16;
  Shape shape = getShape(weight);
  std::swap(shape.back(), shape.end()[-2]);
  shape.back() = int64_t(llvm::alignTo(shape.back().getFactor(),
                                       kCopyBytes / getElementBytes(element)));
  return shape;
}

static void writeTransposed(Evaluator &evaluator, Value weight, Type element,
                            char *target) {
  Elements source = evaluator.read(weight);
  source.layout = source.layout.transposeMatrices();
  Shape shape = getTransposedShape(weight, element);
  int64_t axis = llvm::size(shape) - 1, stride = shape.back().getFactor();
  if (!element.isFloat(16))
    return copyMatrix(getElementBytes(element), source, axis, target, stride);
  std::vector<float> exact(getElementCount(shape).getFactor());
  copyMatrix(sizeof(float), source, axis,
             reinterpret_cast<char *>(exact.data()), stride);
  llvm::transform(exact, reinterpret_cast<uint16_t *>(target),
                  element.isF16() ? roundToF16 : roundFactorToBF16);
}

static void writeNarrowPanels(Evaluator &evaluator, Value weight, Type element,
                              char *target) {
  std::vector<float> exact(getStoredBytes(weight) / sizeof(float));
  evaluator.write(weight, reinterpret_cast<char *>(exact.data()));
  narrowPanels(exact, getShape(weight).front().getFactor(),
               getPanelWidth(weight), exec::NumberFormat(element),
               reinterpret_cast<uint32_t *>(target));
}

int64_t WeightBlob::reserve(Value weight, int64_t bytes, Type element) {
  entries.push_back({weight, size, element});
  size += int64_t(llvm::alignTo(bytes, exec::kBufferAlignment));
  return entries.back().offset;
}

std::pair<int64_t, Layout> WeightBlob::add(Value weight) {
  return {reserve(weight, getStoredBytes(weight)), getStoredLayout(weight)};
}

std::pair<int64_t, Layout> WeightBlob::addTransposed(Value weight,
                                                     Type element) {
  Shape shape = getTransposedShape(weight, element);
  Layout layout = Layout::getDense(shape).slice(llvm::size(shape) - 1, 0,
                                                getShape(weight).end()[-2]);
  return {reserve(weight,
                  getElementCount(shape).getFactor() * getElementBytes(element),
                  element),
          layout.transposeMatrices()};
}

std::pair<int64_t, Layout> WeightBlob::addNarrowPanels(Value weight,
                                                       Type element) {
  int64_t depth = getShape(weight).front().getFactor();
  int64_t bytes = getStoredBytes(weight) / depth *
                  exec::NumberFormat(element).getPanelRows(depth);
  return {reserve(weight, bytes, element), getStoredLayout(weight)};
}

ElementsAttr WeightBlob::evaluate() const {
  if (entries.empty())
    return {};
  AsmResourceBlob blob =
      HeapAsmResourceBlob::allocate(size, exec::kBufferAlignment);
  MutableArrayRef<char> bytes = blob.getMutableData();
  llvm::fill(bytes, 0);
  Evaluator evaluator;
  for (auto [weight, offset, element] : entries)
    element && !getPanelWidth(weight) ? evaluator.expectRead(weight)
                                      : evaluator.expectWrite(weight);
  for (auto [weight, offset, element] : entries) {
    if (element && getPanelWidth(weight))
      writeNarrowPanels(evaluator, weight, element, &bytes[offset]);
    else if (element)
      writeTransposed(evaluator, weight, element, &bytes[offset]);
    else
      evaluator.write(weight, &bytes[offset]);
  }
  Type byte = IntegerType::get(entries.front().weight.getContext(), 8);
  return DenseResourceElementsAttr::get(RankedTensorType::get({size}, byte),
                                        "weights", std::move(blob));
}
