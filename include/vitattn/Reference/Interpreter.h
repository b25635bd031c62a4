//===- Interpreter.h - The graph's meaning, in float64 ----------*- C++ -*-===//
//
// Each op is computed by its formula, as plainly as possible. Nothing here is
// shared with the passes or the back ends, so that it can judge them. It takes
// a graph as it was written: with 16-bit floats, and with unnamed `?`s.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_REFERENCE_INTERPRETER_H
#define VITATTN_REFERENCE_INTERPRETER_H

#include "vitattn/Reference/Tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::vitattn::reference {

/// The value of each run-time size that has a name.
using Sizes = llvm::StringMap<int64_t>;

/// Returns the results of one op.
SmallVector<Tensor, 2> evaluate(Operation *op,
                                ArrayRef<const Tensor *> operands,
                                const Sizes &sizes = {});

using Evaluator = function_ref<SmallVector<Tensor, 2>(
    Operation *, ArrayRef<const Tensor *>, const Sizes &)>;

/// Returns the results of a verified graph.
SmallVector<Tensor, 2> interpret(func::FuncOp function, ArrayRef<Tensor> inputs,
                                 const Sizes &sizes = {},
                                 Evaluator evaluator = evaluate);

} // namespace mlir::vitattn::reference

#endif // VITATTN_REFERENCE_INTERPRETER_H
