//===- Node.h - One ONNX node, as its handler sees it -----------*- C++ -*-===//

#ifndef VITATTN_LIB_IMPORT_NODE_H
#define VITATTN_LIB_IMPORT_NODE_H

#include "FoldingBuilder.h"

#include <onnx/onnx_pb.h>

namespace mlir::vitattn::importer {

/// The value of an ONNX name.
struct Item {
  Item(Value value = nullptr, bool isInteger = false,
       ArrayRef<Extent> emptyShape = {})
      : value(value), isInteger(isInteger), emptyShape(emptyShape) {}

  /// Null for a sequence, and for a tensor without elements, which the graph
  /// cannot hold.
  Value value;
  /// Integers are f32 in the graph; this marks them.
  bool isInteger;
  /// Floats are f32 too. This is the type that the file gives them, or null
  /// until the importer has found it from the node's inputs.
  Type floatType;
  /// The shape of a tensor without elements.
  Shape emptyShape;
  std::vector<Item> sequence;

  bool isSequence() const { return !value && !isEmpty(); }
  bool isEmpty() const { return !emptyShape.empty(); }
  Shape getShape() const {
    return value ? vitattn::getShape(value) : emptyShape;
  }
};

/// Says how a shape is past the limits, even if it has no elements, or returns
/// an empty string.
std::string findShapeProblem(ArrayRef<Extent> shape);

class Importer;

/// Gives a handler its inputs and attributes, and takes its outputs.
///
/// A problem is reported once, with the node's place. The accessors then return
/// nothing, and the builder passes null values along, so a handler needs to
/// check only what it would otherwise index with.
class Node {
public:
  Node(Importer &importer, const onnx::NodeProto &proto,
       SmallVector<std::optional<Item>, 0> inputs);

  Importer &importer;
  FoldingBuilder &b;
  const onnx::NodeProto &proto;
  int64_t opset;

  size_t size() const { return inputs.size(); }
  bool has(size_t index) const { return index < size() && inputs[index]; }
  /// Returns an input that must be present.
  const Item &getItem(size_t index);
  /// Returns an input that must be a tensor with elements.
  Value operator[](size_t index);
  Shape getShape(size_t index) { return getItem(index).getShape(); }
  int64_t getRank(size_t index) { return int64_t(getShape(index).size()); }

  /// The same for an op that computes with the elements, which therefore must
  /// not be run-time sizes.
  Value getNumbers(size_t index);
  SmallVector<Value> getAllNumbers();
  /// The same for a factor of a product, which reads attention's weights as
  /// they were before any cast to 16 bits.
  Value getFactor(size_t index);
  /// Fails if the first input holds integers, since `what` gives fractions.
  void requireFloats(const Twine &what);

  /// Return an input that must be known at compile time. Only extents may
  /// depend on run-time sizes.
  const Tensor *getConstant(size_t index);
  std::optional<double> getScalar(size_t index);
  std::optional<Shape> getExtents(size_t index);
  std::optional<SmallVector<int64_t>> getIntegers(size_t index);
  /// Returns a list that is the attribute `name` in older opsets and input
  /// `index` in newer ones. It is empty if the node has neither.
  std::optional<SmallVector<int64_t>> getIntegers(StringRef name, size_t index);

  const onnx::AttributeProto *
  findAttribute(StringRef name, onnx::AttributeProto::AttributeType type);
  int64_t getInt(StringRef name, int64_t fallback);
  float getFloat(StringRef name, float fallback);
  StringRef getString(StringRef name, StringRef fallback);
  /// Returns a string that must be one of `choices`; the first is the default.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices);
  SmallVector<int64_t> getInts(StringRef name, ArrayRef<int64_t> fallback = {});

  /// Counts `axis` from the front, and checks it against `rank`.
  std::optional<int64_t> normalize(int64_t axis, int64_t rank);
  /// Returns the list "axes", or input `index`, with that done to each, and
  /// checks that they differ. They are the first input's axes or, if
  /// `areAdded`, new ones among those.
  std::optional<SmallVector<int64_t>>
  getAxes(size_t index, ArrayRef<int64_t> ifNone = {}, bool areAdded = false);
  SmallVector<int64_t> getAllAxes() {
    return llvm::to_vector(llvm::seq(getRank(0)));
  }
  /// Returns a size that must be known at compile time.
  std::optional<int64_t> getFixed(const Extent &size);
  /// Checks that a constant of this shape may be computed, and pays for it.
  bool canFold(ArrayRef<int64_t> shape, int64_t stepsEach = 1);
  bool checkShape(ArrayRef<Extent> shape);

  /// Adds the next output. It holds integers if the first input does.
  void give(Value value);
  void give(Item item) { outputs.push_back(std::move(item)); }
  void giveIntegers(Tensor tensor);
  /// Returns a constant of integers, which may be run-time sizes.
  Value createIntegers(ArrayRef<int64_t> shape, ArrayRef<Extent> elements);
  bool wantsOutput(int index) const {
    return index < proto.output_size() && !proto.output(index).empty();
  }

  /// Only the first problem counts. `sizes` are the run-time sizes that would
  /// remove it if they were fixed.
  void fail(const Twine &problem, ArrayRef<StringRef> sizes = {});
  /// Fails because `what`, which is `tensor`, is not known at compile time.
  void failNotFixed(const Twine &what, Value tensor);
  /// The same when it is computed from `sizes` alone.
  void failNotFixed(const Twine &what, ArrayRef<Extent> sizes);
  bool hasFailed() const { return !problem.empty(); }

  std::string problem;
  SetVector<StringRef> blamedSizes;
  SmallVector<Item, 0> outputs;

private:
  SmallVector<std::optional<Item>, 0> inputs;
};

using Handler = std::function<void(Node &)>;
using Handlers = llvm::StringMap<Handler>;

void importResize(Node &n);

void addAttentionOps(Handlers &handlers);
void addCastOps(Handlers &handlers);
void addConstantMathOps(Handlers &handlers);
void addConstantOps(Handlers &handlers);
void addControlOps(Handlers &handlers);
void addElementwiseOps(Handlers &handlers);
void addProductOps(Handlers &handlers);
void addReductionOps(Handlers &handlers);
void addSelectionOps(Handlers &handlers);
void addShapeOps(Handlers &handlers);
void addWindowOps(Handlers &handlers);

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_NODE_H
