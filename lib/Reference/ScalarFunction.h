//===- ScalarFunction.h - Scalar regions in float64 -------------*- C++ -*-===//

#ifndef VITATTN_LIB_REFERENCE_SCALARFUNCTION_H
#define VITATTN_LIB_REFERENCE_SCALARFUNCTION_H

#include "vitattn/Reference/Tensor.h"

#include "mlir/IR/Region.h"

namespace mlir::vitattn::reference {

/// Returns the nearest value of a floating-point `type`.
double roundToFloat(Type type, double value);

/// Applies a scalar region to each element of `arguments`, broadcast to
/// `shape`. An empty region stands for its first argument.
Tensor applyRegion(Region &region, ArrayRef<const Tensor *> arguments,
                   ArrayRef<int64_t> shape);

} // namespace mlir::vitattn::reference

#endif // VITATTN_LIB_REFERENCE_SCALARFUNCTION_H
