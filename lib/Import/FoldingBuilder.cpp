//===- FoldingBuilder.cpp - A graph builder that knows its constants ------===//

#include "FoldingBuilder.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"
#include "vitattn/Reference/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Attributes last as long as the context, so only small ones are used.
static constexpr size_t kMaxInline = 64;

std::string importer::suggestFixing(ArrayRef<StringRef> sizes) {
  std::string remedy = "fix the run-time size with";
  for (StringRef name : sizes)
    remedy += (" --dim=" + name + "=N").str();
  return remedy;
}

FoldingBuilder::FoldingBuilder(Location loc, Block *block,
                               const ONNXLimits &limits)
    : GraphBuilder(loc, block, block->end()), budget(limits), block(block) {}

Value FoldingBuilder::materialize(const Tensor &tensor, bool isBoolean) {
  if (isBoolean)
    return arith::ConstantOp::create(
        *this,
        DenseElementsAttr::get(RankedTensorType::get(tensor.shape, getI1Type()),
                               llvm::to_vector_of<bool>(tensor.values)));
  if (tensor.values.size() <= kMaxInline)
    return GraphBuilder::constant(tensor.shape,
                                  llvm::to_vector_of<float>(tensor.values));
  if (llvm::all_equal(tensor.values))
    return GraphBuilder::constant(tensor.shape, float(tensor.values[0]));
  return constant(
      tensor.shape,
      makeFloats(tensor.values.size(),
                 [next = tensor.values.begin()]() mutable { return *next++; }),
      "folded");
}

Value FoldingBuilder::constant(Tensor tensor, bool isBoolean) {
  Value result = materialize(tensor, isBoolean);
  // A large tensor is not held twice if the graph has its exact value.
  if (tensor.values.size() <= kMaxInline ||
      llvm::any_of(tensor.values, [](double x) { return float(x) != x; })) {
    budget.spend(llvm::size(tensor.values));
    values[result] = std::make_unique<Tensor>(std::move(tensor));
  }
  return result;
}

Value FoldingBuilder::constant(double scalar, bool isBoolean) {
  Tensor tensor{ArrayRef<int64_t>()};
  tensor.values.front() = scalar;
  return constant(std::move(tensor), isBoolean);
}

Value FoldingBuilder::constant(ArrayRef<int64_t> shape, AsmResourceBlob bytes,
                               StringRef name) {
  // MLIR would try each number in turn to make a name unique.
  std::string key = toIdentifier(name);
  if (int64_t earlier = nameCounts[key]++)
    key += "_" + std::to_string(earlier);
  return arith::ConstantOp::create(
      *this,
      DenseResourceElementsAttr::get(RankedTensorType::get(shape, getF32Type()),
                                     key, std::move(bytes)));
}

Value FoldingBuilder::constant(ArrayRef<int64_t> shape,
                               ArrayRef<Extent> elements) {
  // The op only holds the place: `finish` replaces it, or reports its use.
  Value result = GraphBuilder::constant(shape, 0.0F);
  fromSizes.insert(result);
  setElements(result, Shape(elements));
  return result;
}

void FoldingBuilder::setElements(Value tensor, Shape elements) {
  budget.spend(llvm::size(elements), Budget::kObjectSteps);
  std::unique_ptr<Tensor> &numbers = values[tensor];
  if (!llvm::all_of(elements, std::mem_fn(&Extent::isConstant))) {
    sizeElements[tensor] = std::move(elements);
    return;
  }
  numbers =
      std::make_unique<Tensor>(cast<ShapedType>(tensor.getType()).getShape());
  llvm::transform(elements, numbers->values.begin(),
                  std::mem_fn(&Extent::getFactor));
}

Value FoldingBuilder::range(const Extent &size) {
  return UnrealizedConversionCastOp::create(
             *this, getTensorType(size, getF32Type()), ValueRange())
      .getResult(0);
}

bool FoldingBuilder::isRange(Operation *op) {
  return isa<UnrealizedConversionCastOp>(op);
}

void FoldingBuilder::classifyNewOps() {
  auto next =
      classified ? std::next(classified->getIterator()) : block->begin();
  for (Operation &op : llvm::make_range(next, block->end())) {
    classified = &op;
    budget.spend(Budget::kOpSteps);
    if (op.getNumResults() == 0)
      continue;
    Value result = op.getResult(0);
    Extent count = getElementCount(getShape(result));
    auto has = [](const auto &set) {
      return [&set](Value operand) { return set.contains(operand); };
    };
    if (!count.isConstant() || count.getFactor() > budget.limits.elements ||
        !isArithmeticType(getElementTypeOrSelf(result)) ||
        !llvm::all_of(op.getOperands(), has(constants)))
      continue;
    constants.try_emplace(result, constants.size());
    if (llvm::any_of(op.getOperands(), has(fromSizes)))
      fromSizes.insert(result);
  }
}

bool FoldingBuilder::isConstant(Value tensor) {
  classifyNewOps();
  return constants.contains(tensor);
}

/// Returns the steps that the interpreter takes for `op`, its copies included.
static int64_t countSteps(Operation *op) {
  auto count = [](Value tensor) {
    return cast<ShapedType>(tensor.getType()).getNumElements();
  };
  int64_t results = count(op->getResult(0));
  if (auto elementwise = dyn_cast<ElementwiseOp>(op)) {
    int64_t each = op->getNumOperands();
    for (Operation &scalar : elementwise.getBody().front().without_terminator())
      each += isa<arith::CmpFOp, math::ExpOp, math::LogOp, math::TanhOp,
                  math::ErfOp>(scalar)
                  ? 6
                  : 1;
    return results * each;
  }
  if (isa<LinearOp, MatmulOp>(op)) {
    // Both factors are broadcast, and then multiplied in vectors.
    constexpr int64_t kProductsPerStep = 8;
    Shape shape = getShape(op->getResult(0));
    int64_t depth = getShape(op->getOperand(0)).back().getFactor();
    int64_t right = isa<LinearOp>(op)
                        ? count(op->getOperand(1))
                        : results / shape.end()[-2].getFactor() * depth;
    return results + results / shape.back().getFactor() * depth + right +
           results * depth / kProductsPerStep;
  }
  if (isa<SoftmaxOp, LayerNormOp, ReduceOp>(op))
    return 8 * count(op->getOperand(0));
  return isa<arith::ConstantOp>(op) ? results : 2 * results;
}

const Tensor *FoldingBuilder::evaluate(Value tensor, bool mayWait) {
  if (!isConstant(tensor))
    return nullptr;
  // All is paid for first, so that a refusal comes at once.
  SetVector<Operation *> missing;
  if (!values.contains(tensor))
    missing.insert(tensor.getDefiningOp());
  int64_t steps = cast<ShapedType>(tensor.getType()).getNumElements();
  for (size_t next = 0; next < missing.size(); ++next) {
    steps =
        std::min(steps + countSteps(missing[next]), 2 * budget.limits.steps);
    budget.spend(missing[next]->getNumOperands(), Budget::kObjectSteps);
    for (Value operand : missing[next]->getOperands())
      if (!values.contains(operand))
        missing.insert(operand.getDefiningOp());
  }
  if ((mayWait && !budget.canSpare(steps)) || !budget.spend(steps))
    return nullptr;

  SmallVector<Operation *> ordered = missing.takeVector();
  llvm::sort(ordered, [&](Operation *lhs, Operation *rhs) {
    return constants.at(lhs->getResult(0)) < constants.at(rhs->getResult(0));
  });
  for (Operation *op : ordered)
    evaluateOp(op);
  return values[tensor].get();
}

void FoldingBuilder::evaluateOp(Operation *op) {
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value x) -> const Tensor * {
        return values.at(x).get();
      });
  if (llvm::is_contained(operands, nullptr))
    return moveSizes(op);
  values[op->getResult(0)] = std::make_unique<Tensor>(
      std::move(reference::evaluate(op, operands).front()));
}

/// Returns true if each element of the result is one of an operand's.
static bool onlyMoves(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise)
    return isa<ViewOpInterface, ConcatOp>(op);
  return llvm::all_of(elementwise.getBody().front().without_terminator(),
                      llvm::IsaPred<arith::SelectOp>);
}

/// Numbers the operands' elements, and runs the op on those numbers to see
/// where each goes. Any other op's result stays unknown.
void FoldingBuilder::moveSizes(Operation *op) {
  Value result = op->getResult(0);
  values[result] = nullptr;
  if (!onlyMoves(op) ||
      !budget.spend(getElementCount(getShape(result)).getFactor(),
                    Budget::kObjectSteps))
    return;
  Shape all;
  SmallVector<Tensor> operands;
  for (Value operand : op->getOperands()) {
    const Tensor *known = values.at(operand).get();
    if (known && getElementTypeOrSelf(operand).isInteger(1)) {
      operands.push_back(*known);
      continue;
    }
    std::optional<Shape> elements = evaluateExtents(operand);
    if (!elements)
      return;
    Tensor &positions =
        operands.emplace_back(cast<ShapedType>(operand.getType()).getShape());
    std::iota(positions.values.begin(), positions.values.end(), all.size());
    all.append(*elements);
  }
  auto pointers =
      llvm::to_vector_of<const Tensor *>(llvm::make_pointer_range(operands));
  setElements(result,
              llvm::map_to_vector<4>(
                  reference::evaluate(op, pointers).front().values,
                  [&](double position) { return all[size_t(position)]; }));
}

std::optional<Shape> FoldingBuilder::evaluateExtents(Value tensor) {
  if (!isConstant(tensor) ||
      !budget.spend(getElementCount(getShape(tensor)).getFactor(),
                    Budget::kObjectSteps))
    return std::nullopt;
  if (const Tensor *numbers = evaluate(tensor))
    return llvm::map_to_vector<4>(
        numbers->values, [](double x) { return Extent(toInteger(x)); });
  auto found = sizeElements.find(tensor);
  return found == sizeElements.end() ? std::nullopt
                                     : std::optional(found->second);
}

bool FoldingBuilder::holdsSizes(Value tensor) {
  return isConstant(tensor) && fromSizes.contains(tensor) && !evaluate(tensor);
}

std::optional<double> FoldingBuilder::getSplat(Value tensor) {
  Value root = tensor ? findRoot(tensor) : nullptr;
  if (!root || !isConstant(root))
    return std::nullopt;
  auto [known, isNew] = splats.try_emplace(root);
  if (!isNew)
    return known->second;
  // Weights show themselves by their bytes, without being widened.
  if (std::optional<ArrayRef<char>> bytes =
          root.getDefiningOp<arith::ConstantOp>() && !values.contains(root)
              ? getRawData(root)
              : std::nullopt;
      bytes &&
      bytes->drop_front(sizeof(float)) != bytes->drop_back(sizeof(float)))
    return std::nullopt;
  const Tensor *value = evaluate(root, /*mayWait=*/true);
  if (value && !std::isnan(value->values[0]) && llvm::all_equal(value->values))
    known->second = value->values[0];
  return known->second;
}

Value FoldingBuilder::findRoot(Value tensor) {
  constexpr int64_t kStepsPerView = 8;
  while (auto view = tensor.getDefiningOp<ViewOpInterface>()) {
    budget.spend(kStepsPerView);
    tensor = view->getOperand(0);
  }
  return tensor;
}

std::optional<Layout> FoldingBuilder::findLayout(Value tensor) {
  for (Value next = tensor; next.getDefiningOp<ViewOpInterface>();
       next = next.getDefiningOp()->getOperand(0))
    if (!budget.spend(Budget::kOpSteps))
      return std::nullopt;
  return getLayoutInRoot(tensor);
}

Value FoldingBuilder::dropRunTimeAxes(Value tensor) {
  if (!tensor || isConstant(tensor) || budget.isSpent() ||
      !isConstant(findRoot(tensor)))
    return tensor;
  std::optional<Layout> layout = findLayout(tensor);
  if (!layout)
    return tensor;
  SmallVector<Dimension> dimensions(layout->getDimensions());
  for (Dimension &dimension : dimensions)
    if (!dimension.getSize().isConstant() && dimension.isUniform())
      dimension = {};
  return view(getViewRoot(tensor), Layout(dimensions, layout->getOffset()));
}

/// The interpreter would take minutes over a model's weights.
Value FoldingBuilder::roundWeight(Value weight, Type half) {
  Value &rounded = roundedWeights[{weight, half}];
  auto type = cast<ShapedType>(weight.getType());
  // The file's size bounds only the first rounding of each weight.
  if (rounded ||
      (areRounded.contains(weight) && !budget.spend(type.getNumElements())))
    return rounded;
  auto roundNext = [bytes =
                        getRawData(weight).value_or(ArrayRef<char>()).data(),
                    isF16 = half.isF16(), index = int64_t(0)]() mutable {
    float value = readFloat(bytes, index++);
    return isF16 ? widenF16(roundToF16(value)) : widenBF16(roundToBF16(value));
  };
  rounded = constant(type.getShape(),
                     makeFloats(type.getNumElements(), roundNext), "rounded");
  areRounded.insert(rounded);
  return rounded;
}

Value FoldingBuilder::round(Value tensor, Type half) {
  auto root = findRoot(tensor).getDefiningOp<arith::ConstantOp>();
  if (root && isa<DenseResourceElementsAttr>(root.getValue()))
    if (std::optional<Layout> layout = findLayout(tensor)) {
      Value rounded = roundWeight(root, half);
      return tensor == root ? rounded : view(rounded, *layout);
    }
  Value rounded = elementwise(dropRunTimeAxes(tensor), [&](ValueRange x) {
    Value bits = arith::TruncFOp::create(*this, half, x[0]);
    return arith::ExtFOp::create(*this, getF32Type(), bits);
  });
  return broadcast(rounded, getShape(tensor));
}

FoldingBuilder::Sources FoldingBuilder::findSources(Value tensor) {
  Sources sources;
  SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < reached.size() && !sources.input; ++next) {
    Value value = reached[next];
    sources.input = dyn_cast<BlockArgument>(value);
    Shape extents = getShape(value);
    extents.append(sizeElements.lookup(value));
    for (const Extent &extent : extents)
      sources.sizes.insert_range(extent.getSymbols());
    // Where the elements are known, the ops before them no longer matter.
    if (!sources.input && !sizeElements.contains(value) &&
        !(values.contains(value) && values.at(value)))
      reached.insert_range(value.getDefiningOp()->getOperands());
  }
  return sources;
}

int64_t FoldingBuilder::toInteger(double element) {
  // Exporters write "to the end" as the largest integer.
  return std::isnan(element) ? 0
                             : int64_t(std::clamp(element, -0x1p60, 0x1p60));
}

LogicalResult FoldingBuilder::finish() {
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(block->without_terminator()));
  classifyNewOps();
  for (Operation &op : llvm::make_pointee_range(llvm::reverse(ops))) {
    Value result = op.getResult(0);
    if (!result.use_empty() && (isRange(&op) || holdsSizes(result)) &&
        !budget.isSpent())
      return mlir::emitError(op.getLoc(), isRange(&op) ? "a range over " : "")
             << "a run-time size is used as data; "
             << suggestFixing(findSources(result).sizes.getArrayRef());
    if (!result.use_empty() && isConstant(result) &&
        (!isWeight(result) || fromSizes.contains(result))) {
      const Tensor *value = evaluate(result, /*mayWait=*/true);
      if (budget.isSpent())
        return mlir::emitError(op.getLoc(), budget.getProblem());
      if (!value)
        continue;
      setLoc(op.getLoc());
      setInsertionPointAfter(&op);
      result.replaceAllUsesWith(
          materialize(*value, getElementTypeOrSelf(result).isInteger(1)));
    }
    if (result.use_empty()) {
      values.erase(result);
      op.erase();
    }
  }
  return success();
}
