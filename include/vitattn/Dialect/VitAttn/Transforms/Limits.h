//===- Limits.h - How large a graph may be ----------------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_TRANSFORMS_LIMITS_H
#define VITATTN_DIALECT_VITATTN_TRANSFORMS_LIMITS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::vitattn {

/// Counts the ops of scalar regions, and the parts of splits and concats, too.
inline constexpr int64_t kMaxOps = 200'000;

LogicalResult reportTooManyOps(Location loc);

/// Checks a model's number of inputs and outputs together.
LogicalResult verifyTensorCount(Location loc, size_t count);

/// Checks the numbers of tensors and ops and the size of the weights, in a
/// graph whose types are valid.
LogicalResult verifyLimits(func::FuncOp function);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_TRANSFORMS_LIMITS_H
