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

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"
#include "vitattn/Reference/Tensor.h"

#include "mlir/IR/AsmState.h"

namespace mlir::vitattn::importer {

using reference::Tensor;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The largest tensor that is computed at compile time.
inline constexpr int64_t kMaxFoldedElements = int64_t(1) << 26;

class FoldingBuilder : public GraphBuilder {
public:
  /// Appends to `block`.
  FoldingBuilder(Location loc, Block *block);

  Value constant(Tensor tensor, bool isBoolean = false);
  Value constant(double scalar, bool isBoolean = false);
  /// Little-endian f32 elements, which stay where they are.
  Value constant(ArrayRef<int64_t> shape, AsmResourceBlob bytes,
                 StringRef name);

  bool isConstant(Value tensor);
  /// Returns the value of a constant, or null for any other tensor.
  const Tensor *evaluate(Value tensor);
  /// Returns the value of a constant whose elements are all one number.
  std::optional<double> getSplat(Value tensor);

  /// If `tensor` only repeats a constant along its run-time axes, returns the
  /// constant with size 1 there. Returns any other tensor as it is.
  Value dropRunTimeAxes(Value tensor);

  double toElement(const Extent &extent);
  Extent toExtent(double element) const;
  static bool isSymbolic(double element);
  bool hasSymbols(Value tensor);

  /// Replaces each computed constant that run-time ops read by its value, and
  /// removes all that nothing reads.
  LogicalResult finish();

private:
  void classifyNewOps();
  Value materialize(const Tensor &tensor, bool isBoolean);

  Block *block;
  /// The last op that `constants` accounts for.
  Operation *classified = nullptr;
  DenseSet<Value> constants;
  /// The constants that are computed from a run-time size.
  DenseSet<Value> fromSizes;
  DenseMap<Value, std::unique_ptr<Tensor>> values;
  SmallVector<Extent> symbols;
};

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_FOLDINGBUILDER_H
