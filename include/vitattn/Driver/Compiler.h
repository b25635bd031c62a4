//===- Compiler.h - From a model file to machine code -----------*- C++ -*-===//

#ifndef VITATTN_DRIVER_COMPILER_H
#define VITATTN_DRIVER_COMPILER_H

#include "vitattn/Target/Header.h"
#include "vitattn/Target/MachineCode.h"

#include "mlir/IR/OwningOpRef.h"

namespace mlir::vitattn {

struct CompileOptions {
  /// The prefix of the exported symbols: a C identifier.
  std::string name = "model";
  std::string cpu = "native";
  /// The CPU whose tiles and vector width to use, if not `cpu`. LLVM splits
  /// vectors that are too wide, so any machine can test any CPU's kernels.
  std::string scheduleFor;
  bool optimize = true;
  bool remarks = false;
};

/// One run of a kernel, for profiles.
struct Dispatch {
  std::string kernel;
  ExtentSum flops;
};

struct CompiledModel {
  Signature signature;
  SmallVector<Dispatch> dispatches;
  std::unique_ptr<MachineCode> code;
};

/// Returns a context that has the dialects, and prints diagnostics.
std::unique_ptr<MLIRContext> createContext();

/// Reads and verifies a .mlir or .mlirbc file. Returns null after reporting an
/// error.
OwningOpRef<ModuleOp> loadModel(MLIRContext *context, StringRef path);

/// Names the model's run-time sizes, and fixes those in `bindings`, which are
/// written `name=value`.
LogicalResult bindSizes(ModuleOp model, ArrayRef<std::string> bindings);

/// Returns the signature of a model whose sizes have names.
Signature getSignature(ModuleOp model);

FailureOr<CompiledModel> compile(OwningOpRef<ModuleOp> model,
                                 const CompileOptions &options);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_COMPILER_H
