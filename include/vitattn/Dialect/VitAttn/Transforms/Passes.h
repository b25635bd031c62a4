//===- Passes.h - Passes on the tensor graph --------------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_TRANSFORMS_PASSES_H
#define VITATTN_DIALECT_VITATTN_TRANSFORMS_PASSES_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::vitattn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"

/// Checks that `function` is a tensor graph: one block of vitattn ops and
/// constants.
LogicalResult verifyGraph(func::FuncOp function);

/// Returns true if the graph does more with 16-bit floats than to move and cast
/// them.
bool computesInHalves(func::FuncOp function);

/// Checks that it is a graph, with no plain `?` and no such arithmetic left.
LogicalResult verifyNamedGraph(func::FuncOp function);

/// Returns the one function of a model, or reports that there is not one.
FailureOr<func::FuncOp> getGraph(ModuleOp module);

/// Returns the names of the run-time sizes, in order of first appearance.
SmallVector<StringRef> getSizeNames(func::FuncOp function);

/// Fixes run-time sizes, each written `name=value`.
LogicalResult bindSizes(func::FuncOp function, ArrayRef<std::string> bindings);

/// Calls `callback` on each use of `tensor`, or of a view of it, by an op that
/// is not a view.
void forEachUseThroughViews(Value tensor,
                            function_ref<void(OpOperand &)> callback);

/// Calls `callback` on the arguments and on the result of each op.
void forEachTensor(func::FuncOp function, function_ref<void(Value)> callback);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_TRANSFORMS_PASSES_H
