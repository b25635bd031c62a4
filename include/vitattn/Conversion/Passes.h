//===- Passes.h - Passes between the stages ---------------------*- C++ -*-===//

#ifndef VITATTN_CONVERSION_PASSES_H
#define VITATTN_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::vitattn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "vitattn/Conversion/Passes.h.inc"

/// The global that holds a lowered model's weights.
inline constexpr StringLiteral kWeightsSymbol = "vitattn_model_weights";
/// What the names of its kernels' functions start with.
inline constexpr StringLiteral kKernelPrefix = "kernel.";

} // namespace mlir::vitattn

#endif // VITATTN_CONVERSION_PASSES_H
