//===- Node.cpp - One ONNX node, as its handler sees it -------------------===//

#include "Node.h"

#include "Importer.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;
using Kind = onnx::AttributeProto;

Node::Node(Importer &importer, const onnx::NodeProto &proto,
           SmallVector<std::optional<Item>, 0> inputs)
    : importer(importer), b(importer.getBuilder()), proto(proto),
      opset(importer.getOpset()), inputs(std::move(inputs)) {}

void Node::fail(const Twine &text, ArrayRef<StringRef> sizes) {
  if (hasFailed())
    return;
  problem = text.str();
  blamedSizes.insert_range(sizes);
}

void Node::failNotFixed(const Twine &what, Value tensor) {
  if (hasFailed() || !tensor)
    return fail(what + " must be known at compile time");
  auto [input, sizes] = b.findSources(tensor);
  if (!input)
    return fail(what + " must be known at compile time", sizes.getArrayRef());
  fail(
      what + " must be known at compile time, but depends on " +
      cast<NameLoc>(input.getLoc()).getName().getValue() +
      "; compute this node outside the model, and pass its result as an input");
}

void Node::failNotFixed(const Twine &what, ArrayRef<Extent> sizes) {
  fail(what + " must be known at compile time",
       getElementCount(sizes).getSymbols());
}

const Item &Node::getItem(size_t index) {
  static const Item missing;
  if (has(index))
    return *inputs[index];
  fail("input " + Twine(index) + " is missing");
  return missing;
}

Value Node::operator[](size_t index) {
  Value value = getItem(index).value;
  if (!value)
    fail("input " + Twine(index) +
         " must be a tensor with at least one element");
  return value;
}

Value Node::getNumbers(size_t index) {
  Value value = (*this)[index];
  if (value && b.holdsSizes(value))
    failNotFixed("input " + Twine(index), value);
  return value;
}

/// If `tensor` is a softmax after a few views and elementwise ops, returns it
/// without the roundings among those. Otherwise returns null.
static Value skipRoundings(FoldingBuilder &b, Value tensor, int depth) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<SoftmaxOp>(op))
    return tensor;
  if (depth == 0 || !isa_and_present<ViewOpInterface, ElementwiseOp>(op) ||
      !b.budget.spend(Budget::kObjectSteps))
    return nullptr;
  IRMapping exact;
  bool isWeights = false, hasChanged = false;
  for (Value operand : op->getOperands()) {
    Value skipped = skipRoundings(b, operand, depth - 1);
    exact.map(operand, skipped ? skipped : operand);
    isWeights |= bool(skipped);
    hasChanged |= skipped && skipped != operand;
  }
  if (!isWeights)
    return nullptr;
  if (auto elementwise = dyn_cast<ElementwiseOp>(op);
      elementwise &&
      getRoundedValue(elementwise.getBody().front().back().getOperand(0)))
    return exact.lookup(op->getOperand(0));
  return hasChanged ? b.clone(*op, exact)->getResult(0) : tensor;
}

// A 16-bit product is computed in f32, like all 16-bit arithmetic. Weights from
// 0 to 1 cannot overflow, and rounding them would keep attention from fusing.
Value Node::getFactor(size_t index) {
  constexpr int kMaxDepth = 6;
  Value factor = getNumbers(index);
  Type type = getItem(index).floatType;
  Value exact = factor && type && !type.isF32()
                    ? skipRoundings(b, factor, kMaxDepth)
                    : nullptr;
  return exact ? exact : factor;
}

SmallVector<Value> Node::getAllNumbers() {
  return llvm::map_to_vector(llvm::seq(size()),
                             [&](size_t index) { return getNumbers(index); });
}

void Node::requireFloats(const Twine &what) {
  if (getItem(0).isInteger)
    fail(what + " of integers is not supported; cast them to float32 first");
}

const Tensor *Node::getConstant(size_t index) {
  Value value = (*this)[index];
  const Tensor *tensor = value ? b.evaluate(value) : nullptr;
  if (!tensor)
    failNotFixed("input " + Twine(index), value);
  return tensor;
}

std::optional<double> Node::getScalar(size_t index) {
  const Tensor *tensor = getConstant(index);
  if (tensor && tensor->values.size() == 1)
    return tensor->values[0];
  fail("input " + Twine(index) + " must have one element");
  return std::nullopt;
}

std::optional<Shape> Node::getExtents(size_t index) {
  if (getItem(index).isEmpty())
    return Shape();
  Value value = (*this)[index];
  if (Extent count = getElementCount(getShape(index));
      count.getFactor() > kMaxRank) {
    fail("input " + Twine(index) + " has " + count.str() +
         " sizes, and the limit on a rank is " + Twine(kMaxRank));
    return std::nullopt;
  }
  std::optional<Shape> extents =
      value ? b.evaluateExtents(value) : std::nullopt;
  if (!extents)
    failNotFixed("input " + Twine(index), value);
  return extents;
}

std::optional<SmallVector<int64_t>> Node::getIntegers(size_t index) {
  if (getItem(index).isEmpty())
    return SmallVector<int64_t>();
  const Tensor *tensor = getConstant(index);
  if (!tensor)
    return std::nullopt;
  return llvm::map_to_vector(tensor->values, FoldingBuilder::toInteger);
}

std::optional<SmallVector<int64_t>> Node::getIntegers(StringRef name,
                                                      size_t index) {
  return has(index) ? getIntegers(index) : getInts(name);
}

const onnx::AttributeProto *Node::findAttribute(StringRef name,
                                                Kind::AttributeType type) {
  for (const onnx::AttributeProto &attribute : proto.attribute()) {
    if (attribute.name() != name)
      continue;
    if (attribute.type() == type)
      return &attribute;
    fail("the attribute '" + name + "' must be of type " +
         Kind::AttributeType_Name(type));
  }
  return nullptr;
}

/// Keeps sums and products of two attributes from overflowing.
static int64_t limit(int64_t value) {
  return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
}

int64_t Node::getInt(StringRef name, int64_t fallback) {
  const onnx::AttributeProto *attribute = findAttribute(name, Kind::INT);
  return attribute ? limit(attribute->i()) : fallback;
}

float Node::getFloat(StringRef name, float fallback) {
  const onnx::AttributeProto *attribute = findAttribute(name, Kind::FLOAT);
  return attribute ? attribute->f() : fallback;
}

StringRef Node::getString(StringRef name, StringRef fallback) {
  const onnx::AttributeProto *attribute = findAttribute(name, Kind::STRING);
  return attribute ? StringRef(attribute->s()) : fallback;
}

StringRef Node::getChoice(StringRef name, ArrayRef<StringRef> choices) {
  StringRef given = getString(name, choices.front());
  if (llvm::is_contained(choices, given))
    return given;
  fail("the " + name + " '" + given + "' is not supported; use one of " +
       llvm::join(choices, ", "));
  return choices.front();
}

SmallVector<int64_t> Node::getInts(StringRef name, ArrayRef<int64_t> fallback) {
  const onnx::AttributeProto *attribute = findAttribute(name, Kind::INTS);
  return attribute ? llvm::map_to_vector(attribute->ints(), limit)
                   : llvm::to_vector(fallback);
}

std::optional<int64_t> Node::normalize(int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank)
    return axis < 0 ? axis + rank : axis;
  fail("axis " + Twine(axis) + " is out of range for rank " + Twine(rank));
  return std::nullopt;
}

std::optional<SmallVector<int64_t>>
Node::getAxes(size_t index, ArrayRef<int64_t> ifNone, bool areAdded) {
  SmallVector<int64_t> axes =
      getIntegers("axes", index).value_or(SmallVector<int64_t>());
  if (axes.empty())
    axes.assign(ifNone);
  if (llvm::size(axes) > kMaxRank) {
    fail("there are more axes than the limit on a rank, " + Twine(kMaxRank));
    return std::nullopt;
  }
  int64_t rank = getRank(0) + (areAdded ? llvm::size(axes) : 0);
  SetVector<int64_t> normalized;
  for (int64_t axis : axes)
    if (!normalized.insert(normalize(axis, rank).value_or(0)))
      fail("axis " + Twine(axis) + " is repeated");
  if (hasFailed())
    return std::nullopt;
  return llvm::to_vector(normalized);
}

std::optional<int64_t> Node::getFixed(const Extent &size) {
  if (size.isConstant())
    return size.getFactor();
  failNotFixed("the size '" + size.str() + "'", size);
  return std::nullopt;
}

bool Node::canFold(ArrayRef<int64_t> shape, int64_t stepsEach) {
  Shape extents(shape.begin(), shape.end());
  int64_t count = getElementCount(extents).getFactor();
  if (!checkShape(extents))
    return false;
  if (count > b.budget.limits.elements)
    fail("a constant of shape " + toString(extents) +
         " cannot be computed; the limit is 2^" +
         Twine(llvm::Log2_64(b.budget.limits.elements)) + " elements");
  else if (!b.budget.spend(count, stepsEach))
    fail(b.budget.getProblem());
  return !hasFailed();
}

std::string importer::findShapeProblem(ArrayRef<Extent> shape) {
  Extent count;
  for (const Extent &size : shape) {
    if (size.getFactor() < 0)
      return "the shape " + toString(shape) + " has a negative size";
    count = size == 0 ? count : count * size;
  }
  if (llvm::size(shape) > kMaxRank || count.getFactor() > kMaxElementCount)
    return "the shape " + toString(shape) + " is past the limits of rank " +
           std::to_string(kMaxRank) + " and 2^40 elements";
  if (llvm::size(count.getSymbols()) > kMaxRank)
    return "the shape " + toString(shape) + " multiplies more than " +
           std::to_string(kMaxRank) + " run-time sizes";
  return "";
}

bool Node::checkShape(ArrayRef<Extent> shape) {
  if (std::string text = findShapeProblem(shape); !text.empty())
    fail(text);
  return !hasFailed();
}

Value Node::createIntegers(ArrayRef<int64_t> shape, ArrayRef<Extent> elements) {
  // Squaring a run-time size again and again would take any amount of memory.
  for (const Extent &element : elements)
    if (!checkShape(element.withFactor(1)))
      return nullptr;
  return b.constant(shape, elements);
}

void Node::give(Value value) { give({value, has(0) && inputs[0]->isInteger}); }

void Node::giveIntegers(Tensor tensor) {
  if (tensor.values.empty())
    give({nullptr, true, Shape(tensor.shape.begin(), tensor.shape.end())});
  else
    give({b.constant(std::move(tensor)), true});
}
