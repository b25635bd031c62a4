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
      "Returns the types or formats in memory, or null if they are the same.",
      "::mlir::ArrayAttr", "getStorageAttr">,
    InterfaceMethod<
      "Sets those.", "void", "setStorageAttr", (ins "::mlir::ArrayAttr":$storage)>,
    InterfaceMethod<
      "Returns how many of the last buffers the kernel writes.",
      "int64_t", "getResultCount", (ins), "", "return 1;">,
    InterfaceMethod<
      "Returns the floating-point operations in the kernel's products.",
      "::mlir::vitattn::ExtentSum", "getFlops", (ins), "", "return {};">,
    InterfaceMethod<
      "Returns the schedule, which is null before `--vitattn-schedule`.",
      "::mlir::vitattn::exec::CPUScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<
      "Sets the schedule.",
      "void", "setScheduleAttr",
      (ins "::mlir::vitattn::exec::CPUScheduleAttr":$schedule)>
  ];
  let extraClassDeclaration = [{
    /// Returns the type of each buffer's elements in memory.
    ::llvm::SmallVector<::mlir::Type> getStorageTypes();
    /// Returns a type attribute or a format for each buffer.
    ::llvm::SmallVector<::mlir::Attribute> getStorages();
    /// Returns a buffer's format, or null if it is plain.
    FormatAttr getStorageFormat(size_t index);
    void setStorageFormat(size_t index, FormatAttr format);
  }];
}

#endif // VITATTN_DIALECT_EXEC_IR_EXECINTERFACES_TD
