//===- Parsing.h - Reading .mlir and .mlirbc within limits ------*- C++ -*-===//

#ifndef VITATTN_DRIVER_PARSING_H
#define VITATTN_DRIVER_PARSING_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::vitattn {

/// Parses and verifies a model's text or bytecode. Returns null after reporting
/// an error.
OwningOpRef<ModuleOp> parseModel(MLIRContext *context,
                                 std::unique_ptr<llvm::MemoryBuffer> file);

/// Reports IR of any dialect that nests too deeply, and damaged bytecode.
LogicalResult checkNesting(MLIRContext *context, llvm::MemoryBufferRef file);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_PARSING_H
