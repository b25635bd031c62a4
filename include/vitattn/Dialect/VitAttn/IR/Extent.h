//===- Extent.h - Sizes that may depend on the call -------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_IR_EXTENT_H
#define VITATTN_DIALECT_VITATTN_IR_EXTENT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Value.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>
#include <string>

namespace mlir {
class AsmParser;
} // namespace mlir

namespace mlir::vitattn {

/// A constant times run-time sizes, such as `96` or `8 * batch`. Every run-time
/// size is at least 1. Products and exact quotients of extents are extents, so
/// the one type serves for sizes, strides and element counts.
///
/// The constant saturates instead of overflowing, far above what the verifier
/// accepts.
class Extent {
public:
  Extent(int64_t factor = 1) : factor(factor) {}

  /// The run-time size called `name`.
  explicit Extent(StringAttr name) : symbols{name.getValue()} {}

  /// A plain `?`, before `vitattn-name-sizes` has worked out what it is.
  static Extent getUnnamed();
  bool isUnnamed() const;

  int64_t getFactor() const { return factor; }
  /// The run-time sizes, sorted, each repeated as often as its power.
  ArrayRef<StringRef> getSymbols() const { return symbols; }
  bool isConstant() const { return symbols.empty(); }

  /// Returns the same run-time sizes times another constant.
  Extent withFactor(int64_t newFactor) const;
  /// Returns the quotient if it is exact for all run-time sizes.
  std::optional<Extent> divide(const Extent &divisor) const;
  /// Replaces each run-time size for which `lookup` has a value.
  Extent
  substitute(function_ref<std::optional<Extent>(StringRef)> lookup) const;
  /// Returns the value when every run-time size is `size`, for cost models.
  int64_t estimate(int64_t size) const;

  friend Extent operator*(const Extent &lhs, const Extent &rhs);
  bool operator==(const Extent &) const = default;

  static FailureOr<Extent> parse(AsmParser &parser);
  std::string str() const;

private:
  int64_t factor = 1;
  SmallVector<StringRef, 2> symbols;
};

/// A sum of extents, such as an offset or the size of the workspace.
class ExtentSum {
public:
  ExtentSum() = default;
  ExtentSum(const Extent &term) { *this += term; }

  /// The terms, none of them zero and no two with the same run-time sizes.
  ArrayRef<Extent> getTerms() const { return terms; }
  bool isZero() const { return terms.empty(); }
  /// Returns true only if the sum is at least 0 for all run-time sizes.
  bool isNonNegative() const;
  ExtentSum
  substitute(function_ref<std::optional<Extent>(StringRef)> lookup) const;
  /// Returns the value when every run-time size is `size`, for cost models.
  int64_t estimate(int64_t size) const;

  ExtentSum &operator+=(const Extent &term);
  ExtentSum &operator+=(const ExtentSum &other);
  ExtentSum operator*(const Extent &factor) const;
  ExtentSum &operator-=(const Extent &term);
  bool operator==(const ExtentSum &) const = default;

  static FailureOr<ExtentSum> parse(AsmParser &parser);
  std::string str() const;

private:
  SmallVector<Extent, 1> terms;
};

/// Returns `partSize` for each of the parts of `partLength` that cover
/// `length`. For a run-time length, this is a close upper bound.
ExtentSum getSizeOfParts(const Extent &length, int64_t partLength,
                         int64_t partSize);

llvm::hash_code hash_value(const Extent &extent);
llvm::hash_code hash_value(const ExtentSum &sum);
raw_ostream &operator<<(raw_ostream &os, const Extent &extent);
raw_ostream &operator<<(raw_ostream &os, const ExtentSum &sum);

/// The extents of a tensor, outermost first.
using Shape = SmallVector<Extent, 4>;

inline llvm::hash_code hash_value(const Shape &shape) {
  return llvm::hash_combine_range(shape);
}

Shape getShape(Type tensorType);
inline Shape getShape(Value tensor) { return getShape(tensor.getType()); }
RankedTensorType getTensorType(ArrayRef<Extent> shape, Type elementType);
Extent getElementCount(ArrayRef<Extent> shape);
/// Formats a shape as `[batch, 197, 768]`.
std::string toString(ArrayRef<Extent> shape);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_EXTENT_H
