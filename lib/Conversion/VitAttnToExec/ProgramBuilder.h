//===- ProgramBuilder.h - Where each tensor lives ---------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H
#define VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H

#include "Precision.h"
#include "WeightBlob.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::vitattn {

/// A tensor as a kernel sees it.
struct Placement {
  Value buffer;
  Layout layout;
  /// The type in memory, which on a GPU may be narrower than the tensor's.
  Type element;

  Placement broadcast(ArrayRef<Extent> shape) const {
    return {buffer, layout.broadcast(shape), element};
  }
  bool operator==(const Placement &) const = default;
};

/// Builds the program for a graph. It gives each tensor a buffer, follows views
/// without moving data where it can, and dispatches a copy where it cannot.
class ProgramBuilder {
public:
  /// `gpu` is empty for a CPU.
  ProgramBuilder(func::FuncOp function, StringRef gpu, Precision precision);

  bool isForGPU() const {
    return exec::ProgramOp(program).getGpu().has_value();
  }
  /// Returns true for a cast that other kernels do as they load or store.
  bool absorbs(Operation *op) const;
  const Precision &getPrecision() const { return precision; }

  /// Returns a placement of the operand that its op's kernel can read.
  Placement read(OpOperand &use);
  /// Returns the placement that the kernel for `result` must write.
  Placement write(OpResult result);
  /// Returns where an input of a concatenation lies in its result.
  Placement getPart(OpOperand &input);

  /// Creates a kernel from its attributes, and a dispatch of it on `operands`.
  template <typename Kernel, typename... Attributes>
  Kernel dispatch(Location loc, ArrayRef<Placement> operands,
                  Attributes &&...attributes) {
    std::string name = addDispatch(loc, Kernel::getOperationName(), operands);
    OpBuilder builder(program);
    return Kernel::create(builder, loc, name,
                          std::forward<Attributes>(attributes)...,
                          getStorageAttr(operands), exec::ScheduleAttr());
  }

  /// Dispatches a kernel that computes `result` from `inputs` of its shape, by
  /// the scalar function that `build` emits.
  void map(Location loc, ArrayRef<Placement> inputs, TypeRange elementTypes,
           const Placement &result,
           function_ref<Value(OpBuilder &, ValueRange)> build);
  /// Dispatches a copy of `tensor` from one placement to another.
  void copy(Value tensor, const Placement &from, const Placement &to);

  /// Fills the outputs that no kernel wrote in place, and the weights.
  void finish();

private:
  /// Returns the new kernel's name.
  std::string addDispatch(Location loc, StringRef kind,
                          ArrayRef<Placement> operands);
  ArrayAttr getStorageAttr(ArrayRef<Placement> operands);
  /// Pairs each returned tensor with the caller's buffer for it.
  auto getOutputs() {
    return llvm::zip_equal(
        function.front().getTerminator()->getOperands(),
        program.getBody()->getArguments().take_back(function.getNumResults()));
  }
  void claimOutputs();
  std::optional<Placement> placeInConcat(OpResult result);
  Type chooseStorageType(Value tensor) const;
  Placement allocate(Value tensor, const Layout &layout, Type element);
  Placement addWeights(Location loc, int64_t offset, const Layout &layout,
                       Type element);
  Placement readForTensorCores(OpOperand &use);
  Placement find(Value tensor);
  /// Copies a tensor that has a placement to a row-major buffer.
  Placement copyDense(Value tensor, Type element);
  /// The same, and later readers get the copy.
  Placement makeDense(Value tensor);

  func::FuncOp function;
  exec::ProgramOp program;
  OpBuilder body;
  WeightBlob weights;
  DenseMap<Value, Placement> placements;
  /// The forms of linears' operands that a GPU's products read.
  DenseMap<Value, Placement> factors;
  /// A CPU's packed weights, in each format that a linear reads them in.
  DenseMap<std::pair<Value, TypeAttr>, Placement> narrowPanels;
  /// The results that are stored directly in an output buffer, and the tensors
  /// that are returned so.
  DenseMap<Value, Placement> outputs;
  DenseMap<Value, Value> returnedInPlace;
  Precision precision;
  llvm::StringMap<int> kernelCounts;
};

/// Returns layouts as an attribute.
ArrayAttr getLayoutsAttr(MLIRContext *context, ArrayRef<Layout> layouts);

} // namespace mlir::vitattn

#endif // VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H
