//===- DotProduct.h - One multiply-add, in any format -----------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_DOTPRODUCT_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_DOTPRODUCT_H

#include "Matrix.h"

#include "vitattn/Dialect/Exec/IR/NumberFormat.h"
#include "vitattn/Target/CPU.h"

namespace mlir::vitattn::cpu {

/// Adds the products of two vectors of words to a vector of sums, whose
/// type depends on the format.
class DotProduct {
public:
  DotProduct(exec::NumberFormat format, const CPU &cpu)
      : format(format), cpu(cpu) {}

  /// Returns the sums that have the bits of `words`.
  Vec start(Vec words) const;
  Vec operator()(Vec lhs, Vec rhs, Vec sum) const;
  /// Returns the sums as one f32 for each word.
  Vec finish(Vec sum) const;

private:
  /// Returns the name of an intrinsic that does it all, if the CPU has one.
  StringRef getIntrinsic(int64_t lanes) const;

  exec::NumberFormat format;
  const CPU &cpu;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_DOTPRODUCT_H
