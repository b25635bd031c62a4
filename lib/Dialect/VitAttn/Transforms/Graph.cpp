//===- Graph.cpp - A function as a tensor graph ---------------------------===//

#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "vitattn/Dialect/VitAttn/Transforms/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::vitattn;

void vitattn::forEachTensor(func::FuncOp function,
                            function_ref<void(Value)> callback) {
  llvm::for_each(function.getArguments(), callback);
  for (Operation &op : function.getOps())
    llvm::for_each(op.getResults(), callback);
}

void vitattn::forEachUseThroughViews(Value tensor,
                                     function_ref<void(OpOperand &)> callback) {
  SmallVector<Value> worklist{tensor};
  while (!worklist.empty()) {
    for (OpOperand &use : worklist.pop_back_val().getUses()) {
      if (isa<ViewOpInterface>(use.getOwner()))
        llvm::append_range(worklist, use.getOwner()->getResults());
      else
        callback(use);
    }
  }
}

static LogicalResult verifyConstant(arith::ConstantOp constant) {
  if (failed(verifyAttributeNames(constant)))
    return failure();
  if (Type element = getElementTypeOrSelf(constant.getType());
      !isArithmeticType(element) &&
      !(isElementType(element) && element.isFloat()))
    return constant.emitOpError(
               "expected elements of type f32, f16, bf16 or i1, but got ")
           << element;
  if (isa<DenseElementsAttr>(constant.getValue()))
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue());
  if (!resource)
    return constant.emitOpError("expected a dense or dense_resource value");
  int64_t bytes =
      resource.getNumElements() * getElementBytes(resource.getElementType());
  if (llvm::size(resource.getData()) != bytes)
    return constant.emitOpError()
           << "expected " << bytes << " bytes in resource '"
           << resource.getRawHandle().getKey() << "', but got "
           << resource.getData().size()
           << "; save the model with its resources, not elided";
  return success();
}

LogicalResult vitattn::verifyGraph(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || function.getNumResults() == 0)
    return function.emitOpError(
        "expected a body of one block that returns at least one tensor");
  for (Operation &op : function.getOps())
    if (!isa<GraphOpInterface, arith::ConstantOp, func::ReturnOp>(op))
      return op.emitOpError("cannot be compiled; a model holds only vitattn "
                            "ops and 'arith.constant'");

  bool valid = true;
  forEachTensor(function, [&](Value tensor) {
    auto emit = [&] { return emitError(tensor.getLoc()); };
    valid = valid && succeeded(verifyTensorType(tensor.getType(), emit));
    if (valid && getPanelWidth(tensor) &&
        !(tensor.getDefiningOp<PackOp>() &&
          llvm::all_of(tensor.getUsers(), llvm::IsaPred<LinearOp>)))
      valid = succeeded(emit() << "expected packed weights only between "
                               << "'vitattn.pack' and 'vitattn.linear'");
    if (auto constant = tensor.getDefiningOp<arith::ConstantOp>())
      valid = valid && succeeded(verifyConstant(constant));
  });
  return valid ? verifyLimits(function) : failure();
}

bool vitattn::computesInHalves(func::FuncOp function) {
  auto visit = [](Operation *op) {
    // Of these ops' tensors, only a fused region's extras may stay 16-bit.
    size_t count = isa<AttentionOp>(op) ? 3 : op->getNumOperands();
    if (auto linear = dyn_cast<LinearOp>(op))
      count -= linear.getExtras().size();
    if (isa<LayerNormOp>(op))
      count = 1;
    bool onlyMoves = isa<ViewOpInterface, ConcatOp, ElementwiseOp, YieldOp,
                         func::ReturnOp, arith::ExtFOp, arith::TruncFOp>(op);
    bool hasHalves = llvm::any_of(
        llvm::concat<Value>(op->getOperands().take_front(count),
                            op->getResults()),
        [](Value value) { return getElementTypeOrSelf(value).isFloat(16); });
    return hasHalves && !onlyMoves ? WalkResult::interrupt()
                                   : WalkResult::advance();
  };
  return function.getBody().walk(visit).wasInterrupted();
}

LogicalResult vitattn::verifyNamedGraph(func::FuncOp function) {
  if (failed(verifyGraph(function)))
    return failure();
  if (llvm::is_contained(getSizeNames(function), "?"))
    return function.emitOpError(
        "has a '?' without a name; run --vitattn-name-sizes first");
  if (computesInHalves(function))
    return function.emitOpError(
        "computes in 16-bit floats; run --vitattn-widen-floats first");
  return success();
}

FailureOr<func::FuncOp> vitattn::getGraph(ModuleOp module) {
  Block::OpListType &ops = module.getBody()->getOperations();
  if (ops.empty())
    return emitError(module.getLoc(), "expected a function, but got none");
  for (Operation &op : ops)
    if (!isa<func::FuncOp>(op) || &op != &ops.front())
      return op.emitOpError("is not expected here; a model is one "
                            "'func.func', so give each its own file");
  return cast<func::FuncOp>(ops.front());
}

SmallVector<StringRef> vitattn::getSizeNames(func::FuncOp function) {
  SetVector<StringRef> names;
  forEachTensor(function, [&](Value tensor) {
    for (const Extent &extent : getShape(tensor))
      names.insert_range(extent.getSymbols());
  });
  return names.takeVector();
}
