//===- Limits.cpp - How large a graph may be ------------------------------===//

#include "vitattn/Dialect/VitAttn/Transforms/Limits.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr int64_t kMaxWeightElements = int64_t(1) << 35;
/// Of a model or an op. Some work grows with the square of this.
static constexpr size_t kMaxTensors = 10'000;

LogicalResult vitattn::reportTooManyOps(Location loc) {
  return emitError(loc) << "expected at most " << kMaxOps
                        << " ops in a model; split it into several";
}

LogicalResult vitattn::verifyTensorCount(Location loc, size_t count) {
  if (count <= kMaxTensors)
    return success();
  return emitError(loc) << "the model has more than " << kMaxTensors
                        << " inputs and outputs; join some of them";
}

/// A few bytes can describe a splat or a broadcast of any size. Most ops read
/// those through strides, but these have them spelled out at compile time.
static bool isSpelledOut(Value weight) {
  return !isa<ViewOpInterface, arith::ConstantOp>(weight.getDefiningOp()) ||
         llvm::any_of(weight.getUses(), [](OpOperand &use) {
           return isa<LinearOp, MatmulOp>(use.getOwner()) &&
                  use.getOperandNumber() == 1;
         });
}

/// Returns true if `weight` is only a step towards other weights, and so is
/// freed once they are evaluated.
static bool isTemporary(Value weight) {
  return llvm::all_of(weight.getUsers(), [](Operation *user) {
    return user->getNumResults() > 0 && isWeight(user->getResult(0));
  });
}

LogicalResult vitattn::verifyLimits(func::FuncOp function) {
  if (failed(
          verifyTensorCount(function.getLoc(), function.getNumArguments() +
                                                   function.getNumResults())))
    return failure();
  int64_t ops = 0, elements = 0;
  for (Operation &op : function.getOps()) {
    size_t parts = std::max(op.getNumOperands(), op.getNumResults());
    if (parts > kMaxTensors)
      return op.emitOpError() << "has more than " << kMaxTensors
                              << " operands or results; make it several ops";
    ops += isa<SplitOp, ConcatOp>(op) ? int64_t(parts) : 0;
    op.walk([&](Operation *) { ++ops; });
    if (ops > kMaxOps)
      return reportTooManyOps(op.getLoc());
    for (Value result : op.getResults()) {
      if (!isWeight(result) || !isSpelledOut(result))
        continue;
      int64_t count = getElementCount(getShape(result)).getFactor();
      if (elements + count > kMaxWeightElements)
        return op.emitOpError("takes the weights past 2^35 elements; split the "
                              "model, or pass weights as arguments");
      elements += isTemporary(result) ? 0 : count;
    }
  }
  return success();
}
