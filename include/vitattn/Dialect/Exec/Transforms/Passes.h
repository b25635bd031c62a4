//===- Passes.h - Passes on kernels and buffers -----------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_H
#define VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_H

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Pass/Pass.h"

namespace mlir::vitattn::exec {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"

} // namespace mlir::vitattn::exec

#endif // VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_H
