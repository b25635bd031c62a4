//===- ProgramBuilder.h - Where each tensor lives ---------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H
#define VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H

#include "WeightBlob.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::vitattn {

/// A tensor as a kernel sees it.
struct Placement {
  Value buffer;
  Layout layout;

  Placement broadcast(ArrayRef<Extent> shape) const {
    return {buffer, layout.broadcast(shape)};
  }
  bool operator==(const Placement &) const = default;
};

/// Builds the program for a graph. It gives each tensor a buffer, follows views
/// without moving data where it can, and dispatches a copy where it cannot.
class ProgramBuilder {
public:
  explicit ProgramBuilder(func::FuncOp function);

  /// Returns a placement of the operand that its op's kernel can read.
  Placement read(OpOperand &use);
  /// Returns the placement that the kernel for `result` must write.
  Placement write(OpResult result);
  /// Returns where an input of a concatenation lies in its result.
  Placement getPart(OpOperand &input);

  /// Creates a kernel from its attributes, and a dispatch of it on `buffers`.
  template <typename Kernel, typename... Attributes>
  Kernel dispatch(Location loc, ValueRange buffers,
                  Attributes &&...attributes) {
    std::string name = getKernelName(Kernel::getOperationName());
    exec::DispatchOp::create(body, loc, name, buffers);
    OpBuilder builder(program);
    return Kernel::create(builder, loc, name,
                          std::forward<Attributes>(attributes)...,
                          exec::ScheduleAttr());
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
  std::string getKernelName(StringRef kind);
  /// Pairs each returned tensor with the caller's buffer for it.
  auto getOutputs() {
    return llvm::zip_equal(
        function.front().getTerminator()->getOperands(),
        program.getBody()->getArguments().take_back(function.getNumResults()));
  }
  void claimOutputs();
  std::optional<Placement> placeInConcat(OpResult result);
  Value allocate(Value tensor);
  Placement find(Value tensor);
  Placement makeDense(Value tensor);

  func::FuncOp function;
  exec::ProgramOp program;
  OpBuilder body;
  WeightBlob weights;
  DenseMap<Value, Placement> placements;
  /// The results that are stored directly in an output buffer.
  DenseMap<Value, Value> outputs;
  llvm::StringMap<int> kernelCounts;
};

/// Returns layouts as an attribute.
ArrayAttr getLayoutsAttr(MLIRContext *context, ArrayRef<Layout> layouts);

} // namespace mlir::vitattn

#endif // VITATTN_LIB_CONVERSION_VITATTNTOEXEC_PROGRAMBUILDER_H
