//===- MachineCode.h - From the LLVM dialect to an object -------*- C++ -*-===//

#ifndef VITATTN_TARGET_MACHINECODE_H
#define VITATTN_TARGET_MACHINECODE_H

#include "vitattn/Target/CPU.h"

#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
class raw_pwrite_stream;
} // namespace llvm

namespace mlir::vitattn {

/// A model as optimised LLVM IR, complete with its runtime and weights.
class MachineCode {
public:
  enum class Format : uint8_t { LLVMIR, Assembly, Object };

  /// Translates `module`, whose weights it takes away. Every exported symbol
  /// starts with `name`. Returns null after reporting an error.
  static std::unique_ptr<MachineCode> create(ModuleOp module, const CPU &cpu,
                                             StringRef name);
  ~MachineCode();

  /// May be called once.
  void emit(Format format, llvm::raw_pwrite_stream &os);

private:
  MachineCode();

  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
};

} // namespace mlir::vitattn

#endif // VITATTN_TARGET_MACHINECODE_H
