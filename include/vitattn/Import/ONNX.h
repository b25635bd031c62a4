//===- ONNX.h - Reads ONNX models -------------------------------*- C++ -*-===//

#ifndef VITATTN_IMPORT_ONNX_H
#define VITATTN_IMPORT_ONNX_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::vitattn {

/// What an import may use before it refuses the model.
struct ONNXLimits {
  /// Nodes and loop trips, once loops and functions are unrolled.
  int64_t nodes = 200'000;
  /// The elements of one constant that is computed.
  int64_t elements = int64_t(1) << 26;
  /// All the work together, in operations on one element.
  int64_t steps = int64_t(1) << 29;
};

/// Returns the model in `file` as a tensor graph. External data is looked for
/// beside `path`. `bindings` fixes input sizes, each written `name=value`.
/// Returns null after reporting every node that cannot be imported.
OwningOpRef<ModuleOp> importONNX(MLIRContext *context,
                                 std::unique_ptr<llvm::MemoryBuffer> file,
                                 StringRef path, ArrayRef<std::string> bindings,
                                 const ONNXLimits &limits = {});

} // namespace mlir::vitattn

#endif // VITATTN_IMPORT_ONNX_H
