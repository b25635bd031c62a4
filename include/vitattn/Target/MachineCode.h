//===- MachineCode.h - From the LLVM dialect to an object -------*- C++ -*-===//

#ifndef VITATTN_TARGET_MACHINECODE_H
#define VITATTN_TARGET_MACHINECODE_H

#include "vitattn/Runtime/WeightFile.h"
#include "vitattn/Target/CPU.h"
#include "vitattn/Target/GPU.h"

#include "mlir/IR/AsmState.h"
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
  enum class Format : uint8_t { LLVMIR, Assembly, Object, PTX };

  /// Translates `module`, whose weights and GPU kernels it takes away. Every
  /// exported symbol starts with `name`. Returns null after reporting an error.
  static std::unique_ptr<MachineCode> create(ModuleOp module, const CPU &cpu,
                                             const std::optional<GPU> &gpu,
                                             StringRef name,
                                             bool externalWeights);
  ~MachineCode();

  /// May be called once.
  void emit(Format format, llvm::raw_pwrite_stream &os);

  /// Weights go to a file of their own on request, or when there are too many
  /// for an object.
  bool hasWeightFile() const { return fileHeader.bytes > 0; }
  void emitWeightFile(raw_ostream &os) const;

private:
  MachineCode();
  void attachWeights(StringRef name, bool externalWeights);

  AsmResourceBlob weights;
  std::string ptx;
  runtime::WeightFileHeader fileHeader;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
};

} // namespace mlir::vitattn

#endif // VITATTN_TARGET_MACHINECODE_H
