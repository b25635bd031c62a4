//===- PTX.h - From NVVM kernels to PTX -------------------------*- C++ -*-===//

#ifndef VITATTN_LIB_TARGET_PTX_H
#define VITATTN_LIB_TARGET_PTX_H

#include "vitattn/Target/GPU.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::vitattn {

/// Removes the kernels from a lowered model, and compiles them into `ptx`.
LogicalResult takePTX(ModuleOp module, const GPU &gpu, std::string &ptx);

} // namespace mlir::vitattn

#endif // VITATTN_LIB_TARGET_PTX_H
