//===- Exec.h - Kernels, dispatches and buffers -----------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_EXEC_IR_EXEC_H
#define VITATTN_DIALECT_EXEC_IR_EXEC_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

#include "vitattn/Dialect/Exec/IR/ExecDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecAttrs.h.inc"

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

/// Returns the type that a kernel's factors are rounded to, by default f32.
Type getFactorType(Operation *kernel);

/// Returns the format that a CPU's kernel stores its result in, by default f32.
Type getResultFormat(Operation *kernel);

/// Returns how many columns a kernel's tasks come in multiples of: whole tiles,
/// and whole blocks of its result's format.
int64_t getColumnUnit(Operation *kernel, int64_t tileColumns);

/// Returns true if a CPU's kernel has a step before it that converts factors.
bool hasNarrowingStep(Operation *kernel);

/// Checks a kernel's `storage` attribute against its value types.
LogicalResult verifyStorage(KernelOpInterface kernel);

/// Returns the module's one program, or reports that there is not one.
FailureOr<ProgramOp> getProgram(ModuleOp module);

} // namespace mlir::vitattn::exec

#endif // VITATTN_DIALECT_EXEC_IR_EXEC_H
