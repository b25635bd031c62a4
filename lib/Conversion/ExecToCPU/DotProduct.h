//===- DotProduct.h - One multiply-add, in any format -----------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_DOTPRODUCT_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_DOTPRODUCT_H

#include "Matrix.h"

#include "vitattn/Dialect/Exec/IR/NumberFormat.h"
#include "vitattn/Target/CPU.h"

namespace mlir::vitattn::cpu {

/// Adds the products of two vectors of words to a vector of sums, which are i32
/// for an integer format and f32 for any other.
class DotProduct {
public:
  DotProduct(exec::NumberFormat format, const CPU &cpu)
      : format(format), cpu(cpu) {}

  exec::NumberFormat getFormat() const { return format; }
  Vec operator()(Vec lhs, Vec rhs, Vec sum) const;

private:
  /// Returns the name of an intrinsic that does it all, if the CPU has one.
  StringRef getIntrinsic(int64_t lanes) const;

  exec::NumberFormat format;
  const CPU &cpu;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_DOTPRODUCT_H
