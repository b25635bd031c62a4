//===- ProgramEditor.h - Changes to buffers and formats ---------*- C++ -*-===//

#ifndef VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_PROGRAMEDITOR_H
#define VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_PROGRAMEDITOR_H

#include "vitattn/Dialect/Exec/IR/Exec.h"

namespace mlir::vitattn::exec {

/// Edits a program in which each kernel has one dispatch, as it does before
/// `--vitattn-share-kernels`.
class ProgramEditor {
public:
  /// Reports if the module has no such program.
  static FailureOr<ProgramEditor> get(ModuleOp module);

  /// Returns a list that stays valid while dispatches are added.
  SmallVector<DispatchOp> getDispatches() {
    return llvm::to_vector(program.getOps<DispatchOp>());
  }
  KernelOpInterface getKernel(Operation *dispatch) const {
    return symbols.lookup<KernelOpInterface>(
        cast<DispatchOp>(dispatch).getKernel());
  }
  /// Returns true if `use` is one of its dispatch's results.
  bool isWritten(OpOperand &use) const;

  /// Makes `buffer` the operand, with its format as the kernel's storage.
  void replace(OpOperand &use, Value buffer) const;
  /// Returns the buffer that holds `weight` in `format`, beside `original`.
  /// In a format of integers it is balanced.
  ConstantOp getConstant(ConstantOp original, Value weight, FormatAttr format,
                         bool isTransposed);

  /// What an `exec.quantize` reads, and what it makes of that.
  struct Quantization {
    Arrangement arrangement;
    /// Operands of one dispatch, and the layouts through which to read them.
    SmallVector<OpOperand *, 2> uses;
    SmallVector<Layout, 2> inputs;
    Layout result;
    FormatAttr format;
    ExtentSum bytes;
    CPUScheduleAttr schedule;
  };
  /// Returns the converted buffer, which an earlier dispatch may have filled.
  /// Any `balance` is one more input, whose layout comes last.
  Value quantize(const Quantization &request, Value balance = nullptr);

  /// Dispatches a new kernel as soon as its one input is written, and returns
  /// its result.
  Value computeEarly(KernelOpInterface kernel, Value input,
                     const Extent &bytes);
  /// Returns the last dispatch that writes `buffer`, or null.
  Operation *findLastWriter(Value buffer) const;

  /// Erases a dispatch and its kernel.
  void erase(DispatchOp dispatch);
  /// Erases the buffers that no dispatch uses.
  void removeUnusedBuffers();

  ProgramOp program;

private:
  ProgramEditor(ProgramOp program)
      : program(program), symbols(program->getParentOp()) {}

  SymbolTable symbols;
  DenseMap<std::tuple<Value, FormatAttr, int>, ConstantOp> constants;
  /// By the buffers read, and the kernel's attributes.
  DenseMap<std::tuple<Value, Value, Attribute>, Value> quantized;
};

} // namespace mlir::vitattn::exec

#endif // VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_PROGRAMEDITOR_H
