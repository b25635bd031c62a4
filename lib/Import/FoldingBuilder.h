//===- FoldingBuilder.h - A builder that knows its constants ----*- C++ -*-===//
//
// Every ONNX op is built as graph ops, whether or not its inputs are constant.
// A constant's value is found only on demand, by the reference interpreter, so
// each op's meaning is written once and weights are not touched at all.
//
// Integer tensors are f32 in the graph and exact in the interpreter's float64.
// Shapes hold run-time sizes, which the interpreter cannot. Such a tensor has a
// list of extents in place of numbers, and only ops that move or select
// elements can be applied to it.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_IMPORT_FOLDINGBUILDER_H
#define VITATTN_LIB_IMPORT_FOLDINGBUILDER_H

#include "Budget.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"
#include "vitattn/Reference/Tensor.h"

#include "mlir/IR/AsmState.h"

namespace mlir::vitattn::importer {

using reference::Tensor;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Returns the bytes of `count` f32 elements, each from a call to `next`.
template <typename Generator>
AsmResourceBlob makeFloats(size_t count, Generator next) {
  AsmResourceBlob floats =
      HeapAsmResourceBlob::allocate(count * sizeof(float), alignof(float));
  std::generate_n(reinterpret_cast<float *>(floats.getMutableData().data()),
                  count, next);
  return floats;
}

/// Returns the remedy that names the flags for some run-time sizes.
std::string suggestFixing(ArrayRef<StringRef> sizes);

class FoldingBuilder : public GraphBuilder {
public:
  /// Appends to `block`.
  FoldingBuilder(Location loc, Block *block, const ONNXLimits &limits);

  Budget budget;

  Value constant(Tensor tensor, bool isBoolean = false);
  Value constant(double scalar, bool isBoolean = false);
  /// Little-endian f32 elements, which stay where they are.
  Value constant(ArrayRef<int64_t> shape, AsmResourceBlob bytes,
                 StringRef name);

  /// Integers that may be run-time sizes.
  Value constant(ArrayRef<int64_t> shape, ArrayRef<Extent> elements);

  /// The whole numbers below a run-time size. No op computes these, so only
  /// their shape and their Progression can be used.
  Value range(const Extent &size);
  static bool isRange(Operation *op);

  /// Notes which of the ops built since the last call are constant, and pays
  /// for them all.
  void classifyNewOps();
  bool isConstant(Value tensor);
  /// Returns the value of a constant, and pays for reading it once. Returns
  /// null for any other tensor, for one that holds run-time sizes, and once the
  /// budget is spent. If `mayWait`, a constant that the budget cannot spare is
  /// left to run time.
  const Tensor *evaluate(Value tensor, bool mayWait = false);
  /// The same for integers, which may be run-time sizes.
  std::optional<Shape> evaluateExtents(Value tensor);
  /// Returns true for a constant with a run-time size among its elements.
  bool holdsSizes(Value tensor);
  /// Returns the value of a constant whose elements are all one number.
  std::optional<double> getSplat(Value tensor);

  /// Like getViewRoot and getLayoutInRoot, but these pay for each view.
  Value findRoot(Value tensor);
  std::optional<Layout> findLayout(Value tensor);
  /// If `tensor` only repeats a constant along its run-time axes, returns the
  /// constant with size 1 there. Returns any other tensor as it is.
  Value dropRunTimeAxes(Value tensor);

  /// Returns the nearest values in a 16-bit float type, as f32.
  Value round(Value tensor, Type half);

  /// What a tensor's elements are computed from, besides constants.
  struct Sources {
    /// One of the model's inputs, if it reads any.
    BlockArgument input;
    SetVector<StringRef> sizes;
  };
  Sources findSources(Value tensor);

  static int64_t toInteger(double element);

  /// Replaces each computed constant that run-time ops read by its value, as
  /// far as the budget goes, and removes all that nothing reads.
  LogicalResult finish();

private:
  Value materialize(const Tensor &tensor, bool isBoolean);
  /// Stores the value of an op whose operands have theirs.
  void evaluateOp(Operation *op);
  void moveSizes(Operation *op);
  void setElements(Value tensor, Shape elements);
  Value roundWeight(Value weight, Type half);

  Block *block;
  /// The last op that `constants` accounts for.
  Operation *classified = nullptr;
  /// Each constant, and how many came before it.
  DenseMap<Value, size_t> constants;
  /// The constants that are computed from a run-time size.
  DenseSet<Value> fromSizes;
  DenseMap<Value, std::unique_ptr<Tensor>> values;
  DenseMap<Value, std::optional<double>> splats;
  /// The elements of the constants that hold run-time sizes. Their `values` are
  /// null.
  DenseMap<Value, Shape> sizeElements;
  DenseMap<std::pair<Value, Type>, Value> roundedWeights;
  /// The results of those roundings.
  DenseSet<Value> areRounded;
  /// How many resources have asked for each name.
  llvm::StringMap<int64_t> nameCounts;
};

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_FOLDINGBUILDER_H
