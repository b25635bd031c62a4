//===- HostEmitter.h - What every target's host code has --------*- C++ -*-===//

#ifndef VITATTN_CONVERSION_EMITTER_HOSTEMITTER_H
#define VITATTN_CONVERSION_EMITTER_HOSTEMITTER_H

#include "vitattn/Conversion/Emitter/Builder.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::vitattn::emitter {

/// Checks that the memory is planned, and that the C interface can take the
/// program's sizes.
LogicalResult verifyPlanned(exec::ProgramOp program);

/// Emits the model's side of lib/Runtime/Model.h, in place of a program.
class HostEmitter {
public:
  explicit HostEmitter(exec::ProgramOp program);

protected:
  auto getKernels() {
    return cast<ModuleOp>(symbols.getOp()).getOps<exec::KernelOpInterface>();
  }

  /// Defines a function; `build` returns its result, if it has one.
  LLVM::LLVMFuncOp define(StringRef name, Type result, ArrayRef<Type> arguments,
                          function_ref<Value(Builder &, ValueRange)> build,
                          int64_t lanes = 1);
  /// Defines a function of `argumentCount` pointers that runs all dispatches,
  /// of which `build` emits a few at a time.
  void defineDispatches(
      StringRef name, size_t argumentCount,
      function_ref<void(Builder &, ValueRange, ArrayRef<exec::DispatchOp>)>
          build);
  void defineConstant(StringRef name, Type type, Attribute value);
  void defineCount(StringRef name, int64_t count);

  /// Returns a stack array that holds `values`.
  static Value toArray(Builder &b, Type type, ValueRange values);
  /// Returns a buffer's address, in a function whose `arguments` start with the
  /// tensors, the sizes, the workspace and the weights.
  Value getAddress(Builder &b, Value buffer, ValueRange arguments) const;

  /// Emits what does not depend on the target, and erases the program and its
  /// kernels.
  void finish(bool takesStream);

  exec::ProgramOp program;
  SymbolTable symbols;
  OpBuilder outer;
  Type ptr, i32, i64, none;

private:
  void emitElementBound();
  void emitTypedEntry(bool takesStream);
};

} // namespace mlir::vitattn::emitter

#endif // VITATTN_CONVERSION_EMITTER_HOSTEMITTER_H
