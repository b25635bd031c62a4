//===- Node.cpp - One ONNX node, as its handler sees it -------------------===//

#include "Node.h"

#include "Importer.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

Node::Node(Importer &importer, const onnx::NodeProto &proto,
           SmallVector<std::optional<Item>, 0> inputs)
    : importer(importer), b(importer.getBuilder()), proto(proto),
      opset(importer.getOpset()), inputs(std::move(inputs)) {}

void Node::fail(const Twine &text) {
  if (!hasFailed())
    problem = text.str();
}

void Node::failNotFixed(const Twine &what) {
  blamesSizes |= !hasFailed();
  fail(what + " must be known at compile time");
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

const Tensor *Node::getConstant(size_t index) {
  Value value = (*this)[index];
  const Tensor *tensor = value ? b.evaluate(value) : nullptr;
  if (tensor && !b.hasSymbols(value))
    return tensor;
  failNotFixed("input " + Twine(index));
  return nullptr;
}

std::optional<Shape> Node::getExtents(size_t index) {
  if (getItem(index).isEmpty())
    return Shape();
  Value value = (*this)[index];
  if (const Tensor *tensor = value ? b.evaluate(value) : nullptr)
    return llvm::map_to_vector<4>(
        tensor->values, [&](double element) { return b.toExtent(element); });
  failNotFixed("input " + Twine(index));
  return std::nullopt;
}

std::optional<SmallVector<int64_t>> Node::getIntegers(size_t index) {
  std::optional<Shape> extents = getExtents(index);
  if (extents && llvm::all_of(*extents, std::mem_fn(&Extent::isConstant)))
    return llvm::map_to_vector(*extents, std::mem_fn(&Extent::getFactor));
  failNotFixed("input " + Twine(index));
  return std::nullopt;
}

std::optional<SmallVector<int64_t>> Node::getIntegers(StringRef name,
                                                      size_t index) {
  return has(index) ? getIntegers(index) : getInts(name);
}

const onnx::AttributeProto *Node::findAttribute(StringRef name) const {
  for (const onnx::AttributeProto &attribute : proto.attribute())
    if (attribute.name() == name)
      return &attribute;
  return nullptr;
}

/// Keeps sums and products of two attributes from overflowing.
static int64_t limit(int64_t value) {
  return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
}

int64_t Node::getInt(StringRef name, int64_t fallback) const {
  const onnx::AttributeProto *attribute = findAttribute(name);
  return attribute ? limit(attribute->i()) : fallback;
}

float Node::getFloat(StringRef name, float fallback) const {
  const onnx::AttributeProto *attribute = findAttribute(name);
  return attribute ? attribute->f() : fallback;
}

StringRef Node::getString(StringRef name, StringRef fallback) const {
  const onnx::AttributeProto *attribute = findAttribute(name);
  return attribute ? StringRef(attribute->s()) : fallback;
}

SmallVector<int64_t> Node::getInts(StringRef name,
                                   ArrayRef<int64_t> fallback) const {
  const onnx::AttributeProto *attribute = findAttribute(name);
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
  failNotFixed("the size '" + size.str() + "'");
  return std::nullopt;
}

bool Node::canFold(ArrayRef<int64_t> shape) {
  Shape extents(shape.begin(), shape.end());
  if (llvm::size(shape) <= kMaxRank &&
      llvm::all_of(shape, [](int64_t size) { return size >= 0; }) &&
      getElementCount(extents).getFactor() <= kMaxFoldedElements)
    return true;
  fail("a constant of shape " + toString(extents) +
       " cannot be computed; the limit is 2^26 elements");
  return false;
}

void Node::give(Value value) { give({value, has(0) && inputs[0]->isInteger}); }

void Node::giveIntegers(Tensor tensor) {
  if (tensor.values.empty())
    give({nullptr, true, Shape(tensor.shape.begin(), tensor.shape.end())});
  else
    give({b.constant(std::move(tensor)), true});
}
