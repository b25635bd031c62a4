//===- FoldingBuilder.h - A builder that knows its constants ----*- C++ -*-===//
//
// Every ONNX op is built as graph ops, whether or not its inputs are constant.
// A constant's value is found only on demand, by the reference interpreter, so
// each op's meaning is written once and weights are not touched at all.
//
// Integer tensors are f32 in the graph and exact in the interpreter's float64.
// An integer that depends on a run-time size, as shapes do, travels there as a
// NaN whose payload names the extent: ops that only move elements need not
// know.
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

  /// The whole numbers below a run-time size. No op computes these, so only
  /// their shape and their Progression can be used.
  Value range(const Extent &size);
  static bool isRange(Operation *op);

  /// Notes which of the ops built since the last call are constant, and pays
  /// for them all.
  void classifyNewOps();
  bool isConstant(Value tensor);
  /// Returns the value of a constant, and pays for reading it once. Returns
  /// null for any other tensor, and once the budget is spent. If `mayWait`,
  /// a constant that the budget cannot spare is left to run time.
  const Tensor *evaluate(Value tensor, bool mayWait = false);
  /// Returns the value of a constant whose elements are all one number.
  std::optional<double> getSplat(Value tensor);

  /// Like getViewRoot and getLayoutInRoot, but these pay for each view.
  Value findRoot(Value tensor);
  std::optional<Layout> findLayout(Value tensor);
  /// If `tensor` only repeats a constant along its run-time axes, returns the
  /// constant with size 1 there. Returns any other tensor as it is.
  Value dropRunTimeAxes(Value tensor);

  double toElement(const Extent &extent);
  Extent toExtent(double element) const;
  static int64_t toInteger(double element);
  static bool isSymbolic(double element);
  bool hasSymbols(Value tensor);

  /// Replaces each computed constant that run-time ops read by its value, as
  /// far as the budget goes, and removes all that nothing reads.
  LogicalResult finish();

private:
  Value materialize(const Tensor &tensor, bool isBoolean);

  Block *block;
  /// The last op that `constants` accounts for.
  Operation *classified = nullptr;
  /// Each constant, and how many came before it.
  DenseMap<Value, size_t> constants;
  /// The constants that are computed from a run-time size.
  DenseSet<Value> fromSizes;
  DenseMap<Value, std::unique_ptr<Tensor>> values;
  DenseMap<Value, std::optional<double>> splats;
  SmallVector<Extent> symbols;
  /// How many resources have asked for each name.
  llvm::StringMap<int64_t> nameCounts;
};

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_FOLDINGBUILDER_H
