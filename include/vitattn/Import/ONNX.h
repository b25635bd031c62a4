//===- ONNX.h - Reads ONNX models -------------------------------*- C++ -*-===//

#ifndef VITATTN_IMPORT_ONNX_H
#define VITATTN_IMPORT_ONNX_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::vitattn {

/// Returns the model in `file` as a tensor graph. External data is looked for
/// beside `path`. `bindings` fixes input sizes, each written `name=value`.
/// Returns null after reporting every node that cannot be imported.
OwningOpRef<ModuleOp> importONNX(MLIRContext *context,
                                 std::unique_ptr<llvm::MemoryBuffer> file,
                                 StringRef path,
                                 ArrayRef<std::string> bindings);

} // namespace mlir::vitattn

#endif // VITATTN_IMPORT_ONNX_H
