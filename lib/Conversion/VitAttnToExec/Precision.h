//===- Precision.h - The format of each product -----------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PRECISION_H
#define VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PRECISION_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"
#include "vitattn/Target/CPU.h"

namespace mlir::vitattn {

/// What `--precision` means for each product of a graph. Each choice is the
/// type of the factors, or null for f32.
class Precision {
public:
  /// `cpu` is ignored for a GPU. Reports at `loc` a name that it cannot have.
  static FailureOr<Precision> get(StringRef name, StringRef cpu, bool isForGPU,
                                  Location loc);

  /// Returns the narrowest type in use.
  Type getFactor() const { return factor; }
  TypeAttr choose(LinearOp op) const;
  TypeAttr choose(MatmulOp op) const;
  TypeAttr choose(AttentionOp op) const;

private:
  Precision(Type factor, bool isForGPU) : factor(factor), isForGPU(isForGPU) {}

  /// Returns the type for products that bytes do not suit.
  Type getWideFactor() const;

  Type factor;
  bool isForGPU;
};

} // namespace mlir::vitattn

#endif // VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PRECISION_H
