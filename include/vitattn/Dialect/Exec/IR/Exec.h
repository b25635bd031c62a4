//===- Exec.h - Kernels, dispatches and buffers -----------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_EXEC_IR_EXEC_H
#define VITATTN_DIALECT_EXEC_IR_EXEC_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::vitattn {
struct CPU;
struct GPU;
} // namespace mlir::vitattn

#include "vitattn/Dialect/Exec/IR/ExecDialect.h.inc"
#include "vitattn/Dialect/Exec/IR/ExecEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecTypes.h.inc"

#include "vitattn/Dialect/Exec/IR/ExecInterfaces.h.inc"

namespace mlir::vitattn::exec {
struct LayerParts;
} // namespace mlir::vitattn::exec

#define GET_OP_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecOps.h.inc"

namespace mlir::vitattn::exec {

/// The dimensions of a kernel's layouts.
enum Axis : uint8_t { Batch, Rows, Columns };

/// The alignment of weights and of buffers in the workspace: a cache line.
inline constexpr int64_t kBufferAlignment = 64;

/// How many rows a kernel loads or stores at once, so that it can transpose
/// them in registers.
inline constexpr int64_t kRowGroup = 4;

/// How many vectors of keys a CPU converts at once.
inline constexpr int64_t kKeyVectors = 2;
/// The most keys in a block of attention in bytes.
inline constexpr int64_t kMaxKeysInBytes = 128;

/// On a module that was lowered for a CPU: the bytes of workspace that each
/// thread needs for itself.
inline constexpr StringLiteral kScratchAttrName = "exec.scratch_bytes";

/// Returns the format that a kernel's factors are rounded to, by default f32.
FormatAttr getFactorFormat(Operation *kernel);
inline Type getFactorType(Operation *kernel) {
  return getFactorFormat(kernel).getEntry();
}

/// Returns the format that a kernel stores its last result in, or null.
FormatAttr getResultFormat(KernelOpInterface kernel);

/// Returns how many columns a kernel's tasks come in multiples of: whole tiles,
/// and whole blocks of its result's format.
int64_t getColumnUnit(KernelOpInterface kernel, int64_t tileColumns);

ArrayAttr getLayoutsAttr(MLIRContext *context, ArrayRef<Layout> layouts);

/// Checks a kernel's `storage` attribute against its value types.
LogicalResult verifyStorage(KernelOpInterface kernel);

/// Returns the module's one program, or reports that there is not one.
FailureOr<ProgramOp> getProgram(ModuleOp module);

/// Return the module's target, or report that it is of the other kind. The name
/// of a `cpu` first replaces the module's machine.
FailureOr<CPU> getTargetCPU(ModuleOp module, StringRef cpu = "");
FailureOr<GPU> getTargetGPU(ModuleOp module);

} // namespace mlir::vitattn::exec

#endif // VITATTN_DIALECT_EXEC_IR_EXEC_H
