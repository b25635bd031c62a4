//===- ExecInterfaces.td - What kernels have in common --------------------===//

#ifndef VITATTN_DIALECT_EXEC_IR_EXECINTERFACES_TD
#define VITATTN_DIALECT_EXEC_IR_EXECINTERFACES_TD

include "mlir/IR/OpBase.td"

def Exec_KernelOpInterface : OpInterface<"KernelOpInterface"> {
  let cppNamespace = "::mlir::vitattn::exec";
  let description = [{
    A computation on buffers, which `exec.dispatch` runs.
  }];
  let methods = [
    InterfaceMethod<
      "Returns the layout of each buffer, in the order that a dispatch has.",
      "::llvm::SmallVector<::mlir::vitattn::Layout>", "getLayouts">,
    InterfaceMethod<
      "Returns the type in which the kernel sees each buffer's elements.",
      "::llvm::SmallVector<::mlir::Type>", "getValueTypes">,
    InterfaceMethod<
      "Returns the types in memory, or null if they are the same.",
      "::mlir::ArrayAttr", "getStorageAttr">,
    InterfaceMethod<
      "Returns how many of the last buffers the kernel writes.",
      "int64_t", "getResultCount", (ins), "", "return 1;">,
    InterfaceMethod<
      "Returns the floating-point operations in the kernel's products.",
      "::mlir::vitattn::ExtentSum", "getFlops", (ins), "", "return {};">,
    InterfaceMethod<
      "Returns the schedule, which is null before `--vitattn-schedule`.",
      "::mlir::vitattn::exec::ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<
      "Sets the schedule.",
      "void", "setScheduleAttr",
      (ins "::mlir::vitattn::exec::ScheduleAttr":$schedule)>
  ];
  let extraClassDeclaration = [{
    /// Returns the type of each buffer's elements in memory.
    ::llvm::SmallVector<::mlir::Type> getStorageTypes();
  }];
}

#endif // VITATTN_DIALECT_EXEC_IR_EXECINTERFACES_TD
