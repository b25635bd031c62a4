//===- LoopsToLLVM.h - Loops and arithmetic to LLVM -------------*- C++ -*-===//

#ifndef VITATTN_CONVERSION_EMITTER_LOOPSTOLLVM_H
#define VITATTN_CONVERSION_EMITTER_LOOPSTOLLVM_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::vitattn::emitter {

/// Converts the `scf`, `arith`, `math` and `vector` ops to the LLVM dialect,
/// without a call to any library.
LogicalResult lowerLoopsToLLVM(ModuleOp module);

} // namespace mlir::vitattn::emitter

#endif // VITATTN_CONVERSION_EMITTER_LOOPSTOLLVM_H
