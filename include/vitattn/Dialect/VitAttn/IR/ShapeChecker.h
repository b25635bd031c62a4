//===- ShapeChecker.h - Shape rules' diagnostics ----------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_IR_SHAPECHECKER_H
#define VITATTN_DIALECT_VITATTN_IR_SHAPECHECKER_H

#include "vitattn/Dialect/VitAttn/IR/Extent.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::vitattn {

/// The shapes of an op's results.
using Shapes = SmallVector<Shape, 2>;

/// The largest rank and element count of a tensor.
inline constexpr int64_t kMaxRank = 12;
inline constexpr int64_t kMaxElementCount = int64_t(1) << 40;

/// The conditions that shape rules are written in. A failed condition reports
/// the expected and the actual value.
class ShapeChecker {
public:
  /// Offered two different extents that must be equal; returns true if it can
  /// make them so.
  using Unifier = function_ref<bool(const Extent &, const Extent &)>;

  using ErrorEmitter = std::function<InFlightDiagnostic()>;

  explicit ShapeChecker(ErrorEmitter emitError, Unifier unify = nullptr)
      : emitError(std::move(emitError)), unify(unify) {}
  explicit ShapeChecker(Operation *op, Unifier unify = nullptr)
      : ShapeChecker([op] { return op->emitOpError(); }, unify) {}

  /// Starts the message "expected `what` to ".
  InFlightDiagnostic expected(const Twine &what);
  /// Notes that a condition fails only because `extent` is not a constant.
  void blame(const Extent &extent);
  /// Returns the run-time sizes that, fixed at the right values, would meet the
  /// condition that failed. There are none if no values would.
  ArrayRef<StringRef> getBlamedSizes() const {
    return isHopeless ? ArrayRef<StringRef>() : blamedSizes.getArrayRef();
  }

  LogicalResult equal(const Extent &actual, const Extent &wanted,
                      const Twine &what);
  LogicalResult equal(ArrayRef<Extent> actual, ArrayRef<Extent> wanted,
                      const Twine &what);
  LogicalResult constant(const Extent &actual, const Twine &what);
  LogicalResult rankAtLeast(ArrayRef<Extent> shape, size_t rank,
                            const Twine &what);
  LogicalResult axis(int64_t axis, ArrayRef<Extent> shape);

  /// Widens `shape` to what it and `other` broadcast to.
  LogicalResult broadcast(Shape &shape, ArrayRef<Extent> other,
                          const Twine &what);
  /// Checks that each tensor broadcasts to exactly `shape`.
  LogicalResult broadcastTo(ValueRange tensors, ArrayRef<Extent> shape,
                            const Twine &what);

private:
  bool same(const Extent &lhs, const Extent &rhs);

  ErrorEmitter emitError;
  Unifier unify;
  SetVector<StringRef> blamedSizes;
  bool isHopeless = false;
};

/// Returns what two shapes broadcast to, if they do.
std::optional<Shape>
broadcastShapes(ArrayRef<Extent> lhs, ArrayRef<Extent> rhs,
                ShapeChecker::Unifier same = std::equal_to());

inline FailureOr<Shapes> toShapes(FailureOr<Shape> shape) {
  return failed(shape) ? FailureOr<Shapes>() : Shapes{*shape};
}

/// Implements `inferReturnTypes` by a shape rule. The result has the first
/// operand's element type.
LogicalResult
inferResultType(std::optional<Location> loc, ValueRange operands,
                SmallVectorImpl<Type> &types,
                function_ref<FailureOr<Shape>(ShapeChecker &)> rule);

/// Checks that a tensor type is within the limits above.
LogicalResult verifyTensorType(Type type,
                               function_ref<InFlightDiagnostic()> emitError);

/// Refuses an attribute that `op` would ignore: one that is neither its own nor
/// prefixed with a dialect's name.
LogicalResult verifyAttributeNames(Operation *op);
LogicalResult reportUnknownAttribute(InFlightDiagnostic error, StringRef name,
                                     ArrayRef<StringRef> known);

/// Checks a graph op's types against the limits and against its shape rule.
LogicalResult verifyGraphOp(Operation *op);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_SHAPECHECKER_H
