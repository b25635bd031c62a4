//===- Interpreter.h - The graph's meaning, in float64 ----------*- C++ -*-===//
//
// Each op is computed by its formula, as plainly as possible. Nothing here is
// shared with the passes or the back ends, so that it can judge them.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_REFERENCE_INTERPRETER_H
#define VITATTN_REFERENCE_INTERPRETER_H

#include "vitattn/Reference/Tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::vitattn::reference {

/// Returns the results of one op, whose types must all be static.
SmallVector<Tensor, 2> evaluate(Operation *op,
                                ArrayRef<const Tensor *> operands);

using Evaluator =
    function_ref<SmallVector<Tensor, 2>(Operation *, ArrayRef<const Tensor *>)>;

/// Returns the results of a verified graph whose types are all static.
SmallVector<Tensor, 2> interpret(func::FuncOp function, ArrayRef<Tensor> inputs,
                                 Evaluator evaluator = evaluate);

} // namespace mlir::vitattn::reference

#endif // VITATTN_REFERENCE_INTERPRETER_H
