//===- ProgramBuilder.h - Where each tensor lives ---------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H
#define VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::vitattn {

/// A tensor as a kernel sees it.
struct Placement {
  Value buffer;
  Layout layout;
  /// The type in memory, which differs from the tensor's where kernels
  /// convert 16-bit floats.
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
  ProgramBuilder(func::FuncOp function, TargetAttrInterface target);

  /// Returns true for a cast that other kernels do as they load or store.
  bool absorbs(Operation *op) const;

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
    auto kernel = Kernel::create(builder, loc, name,
                                 std::forward<Attributes>(attributes)...,
                                 /*storage=*/nullptr, /*schedule=*/nullptr);
    storageTypes.emplace_back(
        kernel,
        llvm::map_to_vector(operands, std::mem_fn(&Placement::element)));
    return kernel;
  }

  /// Dispatches a kernel that computes `result` from `inputs` of its shape, by
  /// the scalar function that `build` emits.
  void map(Location loc, ArrayRef<Placement> inputs, TypeRange elementTypes,
           const Placement &result,
           function_ref<Value(OpBuilder &, ValueRange)> build);
  /// Dispatches a copy of `tensor` from one placement to another.
  void copy(Value tensor, const Placement &from, const Placement &to);

  /// Fills the outputs that no kernel wrote in place, and moves the weights
  /// into the program.
  void finish();

private:
  /// Returns the new kernel's name.
  std::string addDispatch(Location loc, StringRef kind,
                          ArrayRef<Placement> operands);
  /// Pairs each returned tensor with the caller's buffer for it.
  auto getOutputs() {
    return llvm::zip_equal(
        function.front().getTerminator()->getOperands(),
        program.getBody()->getArguments().take_back(function.getNumResults()));
  }
  void claimOutputs();
  std::optional<Placement> placeInConcat(OpResult result);
  Placement allocate(Value tensor, const Layout &layout, Type element);
  Placement placeWeight(Value weight);
  Placement find(Value tensor);
  /// Copies a placed tensor to a row-major buffer, which later readers get.
  Placement makeDense(Value tensor);

  func::FuncOp function;
  exec::ProgramOp program;
  OpBuilder body;
  TargetAttrInterface target;
  DenseMap<Value, Placement> placements;
  /// The weights that have a buffer of their own.
  DenseMap<Value, Placement> constants;
  /// Each kernel, and the types in its buffers.
  SmallVector<std::pair<exec::KernelOpInterface, SmallVector<Type>>, 0>
      storageTypes;
  /// The results that are stored directly in an output buffer, and the tensors
  /// that are returned so.
  DenseMap<Value, Placement> outputs;
  DenseMap<Value, Value> returnedInPlace;
  llvm::StringMap<int> kernelCounts;
};

} // namespace mlir::vitattn

#endif // VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H
