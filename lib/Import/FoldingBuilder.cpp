//===- FoldingBuilder.cpp - A graph builder that knows its constants ------===//

#include "FoldingBuilder.h"

#include "vitattn/Reference/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// The high half of a NaN that no arithmetic on floats produces.
static constexpr uint64_t kSymbolTag = 0x7FF80000'00000000 | uint64_t(0x5123E)
                                                                 << 32;

FoldingBuilder::FoldingBuilder(Location loc, Block *block)
    : GraphBuilder(loc, block, block->end()), block(block) {}

Value FoldingBuilder::materialize(const Tensor &tensor, bool isBoolean) {
  // Attributes last as long as the context, so only small ones are used.
  constexpr size_t kMaxInline = 64;
  if (isBoolean)
    return arith::ConstantOp::create(
        *this,
        DenseElementsAttr::get(RankedTensorType::get(tensor.shape, getI1Type()),
                               llvm::to_vector_of<bool>(tensor.values)));
  auto floats = llvm::to_vector_of<float>(tensor.values);
  if (floats.size() <= kMaxInline || llvm::all_equal(floats))
    return GraphBuilder::constant(tensor.shape, floats);
  return constant(
      tensor.shape,
      HeapAsmResourceBlob::allocateAndCopyInferAlign(ArrayRef(floats)),
      "folded");
}

Value FoldingBuilder::constant(Tensor tensor, bool isBoolean) {
  Value result = materialize(tensor, isBoolean);
  if (llvm::any_of(tensor.values, isSymbolic))
    fromSizes.insert(result);
  values[result] = std::make_unique<Tensor>(std::move(tensor));
  return result;
}

Value FoldingBuilder::constant(double scalar, bool isBoolean) {
  Tensor tensor{ArrayRef<int64_t>()};
  tensor.values.front() = scalar;
  return constant(std::move(tensor), isBoolean);
}

Value FoldingBuilder::constant(ArrayRef<int64_t> shape, AsmResourceBlob bytes,
                               StringRef name) {
  return arith::ConstantOp::create(
      *this,
      DenseResourceElementsAttr::get(RankedTensorType::get(shape, getF32Type()),
                                     toIdentifier(name), std::move(bytes)));
}

void FoldingBuilder::classifyNewOps() {
  auto next =
      classified ? std::next(classified->getIterator()) : block->begin();
  for (Operation &op : llvm::make_range(next, block->end())) {
    classified = &op;
    if (op.getNumResults() == 0)
      continue;
    Value result = op.getResult(0);
    Extent count = getElementCount(getShape(result));
    auto has = [](const DenseSet<Value> &set) {
      return [&set](Value operand) { return set.contains(operand); };
    };
    if (!count.isConstant() || count.getFactor() > kMaxFoldedElements ||
        !isArithmeticType(getElementTypeOrSelf(result)) ||
        !llvm::all_of(op.getOperands(), has(constants)))
      continue;
    constants.insert(result);
    if (llvm::any_of(op.getOperands(), has(fromSizes)))
      fromSizes.insert(result);
  }
}

bool FoldingBuilder::isConstant(Value tensor) {
  classifyNewOps();
  return constants.contains(tensor);
}

const Tensor *FoldingBuilder::evaluate(Value tensor) {
  if (!isConstant(tensor))
    return nullptr;
  for (SmallVector<Value> pending{tensor}; !pending.empty();) {
    Value next = pending.back();
    if (values.contains(next)) {
      pending.pop_back();
      continue;
    }
    SmallVector<const Tensor *> operands;
    for (Value operand : next.getDefiningOp()->getOperands()) {
      if (auto known = values.find(operand); known != values.end())
        operands.push_back(known->second.get());
      else
        pending.push_back(operand);
    }
    if (pending.back() == next)
      values[next] = std::make_unique<Tensor>(std::move(
          reference::evaluate(next.getDefiningOp(), operands).front()));
  }
  return values[tensor].get();
}

std::optional<double> FoldingBuilder::getSplat(Value tensor) {
  const Tensor *value = tensor ? evaluate(getViewRoot(tensor)) : nullptr;
  if (!value || std::isnan(value->values.front()) ||
      !llvm::all_equal(value->values))
    return std::nullopt;
  return value->values.front();
}

Value FoldingBuilder::dropRunTimeAxes(Value tensor) {
  if (!tensor || isConstant(tensor) || !isConstant(getViewRoot(tensor)))
    return tensor;
  std::optional<Layout> layout = getLayoutInRoot(tensor);
  if (!layout)
    return tensor;
  SmallVector<Dimension> dimensions(layout->getDimensions());
  for (Dimension &dimension : dimensions)
    if (!dimension.getSize().isConstant() && dimension.isUniform())
      dimension = {};
  return view(getViewRoot(tensor), Layout(dimensions, layout->getOffset()));
}

double FoldingBuilder::toElement(const Extent &extent) {
  if (extent.isConstant())
    return double(extent.getFactor());
  symbols.push_back(extent);
  return std::bit_cast<double>(kSymbolTag | (symbols.size() - 1));
}

bool FoldingBuilder::isSymbolic(double element) {
  return std::bit_cast<uint64_t>(element) >> 32 == kSymbolTag >> 32;
}

Extent FoldingBuilder::toExtent(double element) const {
  if (auto index = uint32_t(std::bit_cast<uint64_t>(element));
      isSymbolic(element) && index < symbols.size())
    return symbols[index];
  // Exporters write "to the end" as the largest integer.
  return std::isnan(element) ? 0
                             : int64_t(std::clamp(element, -0x1p60, 0x1p60));
}

bool FoldingBuilder::hasSymbols(Value tensor) {
  return isConstant(tensor) && fromSizes.contains(tensor) &&
         llvm::any_of(evaluate(tensor)->values, isSymbolic);
}

LogicalResult FoldingBuilder::finish() {
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(block->without_terminator()));
  classifyNewOps();
  for (Operation &op : llvm::make_pointee_range(llvm::reverse(ops))) {
    Value result = op.getResult(0);
    if (!result.use_empty() && hasSymbols(result))
      return mlir::emitError(op.getLoc(),
                             "a run-time size is used as data; fix "
                             "the size with --dim=NAME=N");
    if (!result.use_empty() && isConstant(result) &&
        (!isWeight(result) || fromSizes.contains(result))) {
      setLoc(op.getLoc());
      setInsertionPointAfter(&op);
      result.replaceAllUsesWith(materialize(
          *evaluate(result), getElementTypeOrSelf(result).isInteger(1)));
    }
    if (result.use_empty()) {
      values.erase(result);
      op.erase();
    }
  }
  return success();
}
