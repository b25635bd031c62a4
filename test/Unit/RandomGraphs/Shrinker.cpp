//===- Shrinker.cpp - Makes a failing graph small -------------------------===//
//
// Greedy: each change to the graph stays if the trial still fails in the same
// way. Every change removes an op or a result, so the search ends.
//
//===----------------------------------------------------------------------===//

#include "Trial.h"

#include "vitattn/Driver/Npy.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

/// Changes an example at one of its ops, or fails if it does not apply there.
using Change = LogicalResult(Example &, Operation *);

static Operation *getTerminator(Example &example) {
  return example.getFunction().front().getTerminator();
}

/// Removes dead ops and arguments, and brings the function's type up to date.
static void tidy(Example &example) {
  func::FuncOp function = example.getFunction();
  Block &body = function.front();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  for (unsigned index : llvm::reverse(llvm::seq(body.getNumArguments()))) {
    if (body.getArgument(index).use_empty()) {
      body.eraseArgument(index);
      example.inputs.erase(&example.inputs[index]);
    }
  }
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.back().getOperandTypes()));
}

static LogicalResult returnOnly(Example &example, Operation *op) {
  Operation *terminator = getTerminator(example);
  if (llvm::equal(terminator->getOperands(), op->getResults()))
    return failure();
  terminator->setOperands(op->getResults());
  return success();
}

static LogicalResult stopReturning(Example &example, Operation *op) {
  Operation *terminator = getTerminator(example);
  for (OpOperand &result : terminator->getOpOperands()) {
    if (result.get().getDefiningOp() == op &&
        terminator->getNumOperands() > 1) {
      terminator->eraseOperand(result.getOperandNumber());
      return success();
    }
  }
  return failure();
}

/// Passes in what the op would have computed.
static LogicalResult makeArgument(Example &example, Operation *op) {
  Example upToOp = example.clone();
  Block &body = example.getFunction().front();
  Operation &twin = *std::next(upToOp.getFunction().front().begin(),
                               std::distance(body.begin(), op->getIterator()));
  std::ignore = returnOnly(upToOp, &twin);
  tidy(upToOp);
  for (auto [result, values] :
       llvm::zip_equal(op->getResults(), upToOp.interpret(*upToOp.module))) {
    if (Type element = getElementTypeOrSelf(result); element.isFloat())
      for (double &value : values.values)
        value = roundTo(element, value);
    example.inputs.push_back(values);
    result.replaceAllUsesWith(body.addArgument(result.getType(), op->getLoc()));
  }
  return success();
}

static LogicalResult bypass(Example &, Operation *op) {
  for (Value operand : op->getOperands()) {
    if (op->getNumResults() == 1 &&
        operand.getType() == op->getResult(0).getType()) {
      op->getResult(0).replaceAllUsesWith(operand);
      return success();
    }
  }
  return failure();
}

void test::shrink(Trial &trial, Verdict verdict) {
  auto countOps = [&] {
    Block &body = trial.example.getFunction().front();
    return int64_t(body.getOperations().size()) - 1;
  };
  auto attempt = [&](Change *change, int64_t position) {
    Example other = trial.example.clone();
    if (failed(change(
            other, &*std::next(other.getFunction().front().begin(), position))))
      return false;
    tidy(other);
    std::swap(other, trial.example);
    if (trial.run(/*isQuiet=*/true).verdict == verdict)
      return true;
    std::swap(other, trial.example);
    return false;
  };

  // The first op that goes wrong alone, if there is one.
  for (int64_t position = 0; position < countOps(); ++position)
    if (attempt(returnOnly, position))
      break;
  // From the end, where one change can remove the most.
  for (Change *change : {stopReturning, makeArgument, bypass})
    for (int64_t kept = 0; kept < countOps();)
      if (!attempt(change, countOps() - 1 - kept))
        ++kept;

  SmallVector<StringRef> passes;
  std::string all = trial.passes;
  llvm::SplitString(all, passes, ",");
  // The first two prepare the graph for the others.
  for (size_t index = passes.size(); index-- > 2;) {
    SmallVector<StringRef> fewer = passes;
    fewer.erase(&fewer[index]);
    trial.passes = llvm::join(fewer, ",");
    if (trial.run(/*isQuiet=*/true).verdict == verdict)
      passes = fewer;
  }
  trial.passes = llvm::join(passes, ",");
}
