//===- MachineCode.h - From the LLVM dialect to an object -------*- C++ -*-===//

#ifndef VITATTN_TARGET_MACHINECODE_H
#define VITATTN_TARGET_MACHINECODE_H

#include "vitattn/Runtime/WeightFile.h"
#include "vitattn/Target/CPU.h"
#include "vitattn/Target/GPU.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
class raw_pwrite_stream;
} // namespace llvm

namespace mlir::vitattn {

/// A model in the LLVM dialect, and the CPU that it was lowered for.
struct LoweredModel {
  OwningOpRef<ModuleOp> module;
  CPU cpu;
};

/// A model as optimised LLVM IR, complete with its runtime and weights.
class MachineCode {
public:
  enum class Format : uint8_t { LLVMIR, Assembly, Object, PTX };

  /// Translates `models`, whose weights and GPU kernels it takes away. They are
  /// one graph for CPUs of one architecture, in order of preference; a GPU
  /// takes only one. Every exported symbol starts with `name`. Returns null
  /// after reporting an error.
  static std::unique_ptr<MachineCode> create(ArrayRef<LoweredModel> models,
                                             const std::optional<GPU> &gpu,
                                             StringRef name,
                                             bool externalWeights);
  ~MachineCode();

  const Architecture &getArchitecture() const { return architecture; }

  /// May be called once.
  void emit(Format format, llvm::raw_pwrite_stream &os);

  /// Counts the weights of all CPUs.
  size_t getWeightBytes() const { return weightBytes; }
  /// Weights go to a file of their own on request, or when there are too many
  /// for an object.
  bool hasWeightFile() const { return fileHeader.bytes > 0; }
  void emitWeightFile(raw_ostream &os) const;

private:
  explicit MachineCode(const Architecture &architecture);
  /// Returns where `blob` starts among the weights. Equal blobs share a place.
  uint64_t addWeights(AsmResourceBlob blob);
  void attachWeights(StringRef name, bool externalWeights);

  const Architecture &architecture;
  AsmResourceBlob weights;
  size_t weightBytes = 0;
  /// Where each distinct blob starts.
  SmallVector<size_t> weightOffsets;
  std::string ptx;
  runtime::WeightFileHeader fileHeader;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
};

} // namespace mlir::vitattn

#endif // VITATTN_TARGET_MACHINECODE_H
