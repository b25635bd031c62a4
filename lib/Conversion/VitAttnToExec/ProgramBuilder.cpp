//===- ProgramBuilder.cpp - Where each tensor lives -----------------------===//

#include "ProgramBuilder.h"

#include "vitattn/Dialect/Exec/IR/MapLayouts.h"
#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

ProgramBuilder::ProgramBuilder(func::FuncOp function,
                               TargetAttrInterface target)
    : function(function), body(function), target(target) {
  ExtentSum elements;
  forEachTensor(function, [&](Value tensor) {
    elements += getElementCount(getShape(tensor));
  });
  for (auto attention : function.getOps<AttentionOp>())
    elements += getElementCount(attention.getScoreShape());
  auto getSizes = [&](TypeRange tensors) {
    return body.getArrayAttr(
        llvm::map_to_vector(tensors, [&](Type tensor) -> Attribute {
          return body.getAttr<SizeAttr>(
              getElementCount(getShape(tensor)) *
              getElementBytes(getElementTypeOrSelf(tensor)));
        }));
  };
  program = exec::ProgramOp::create(
      body, function.getLoc(), body.getStrArrayAttr(getSizeNames(function)),
      elements, getSizes(function.getArgumentTypes()),
      getSizes(function.getResultTypes()),
      /*weights=*/nullptr, /*workspace=*/nullptr);

  size_t buffers = function.getNumArguments() + function.getNumResults();
  Block *block = body.createBlock(
      &program.getBodyRegion(), {},
      SmallVector<Type>(buffers, body.getType<exec::BufferType>()),
      SmallVector<Location>(buffers, function.getLoc()));
  for (auto [input, buffer] :
       llvm::zip(function.getArguments(), block->getArguments()))
    placements[input] = {buffer, Layout::getDense(getShape(input)),
                         getElementTypeOrSelf(input)};
  claimOutputs();
}

/// Returns true if a kernel adds to `tensor` in memory, where rounding would
/// build up.
static bool isAccumulated(Value tensor) {
  auto attention = tensor.getDefiningOp<AttentionOp>();
  return attention && attention.getAveragedHeads() &&
         tensor == attention.getWeights();
}

/// Returns true if each use of `tensor`, through any views, passes `test`.
static bool allUses(Value tensor, function_ref<bool(OpOperand &)> test) {
  bool passes = true;
  forEachUseThroughViews(tensor, [&](OpOperand &use) { passes &= test(use); });
  return passes;
}

void ProgramBuilder::claimOutputs() {
  for (auto [returned, buffer] : getOutputs()) {
    Value source = returned;
    if (Operation *cast = returned.getDefiningOp();
        target.convertsHalvesOnAccess() && isCastToHalf(cast) &&
        returned.hasOneUse()) {
      Value root = getViewRoot(cast->getOperand(0));
      if (!isAccumulated(root) &&
          allUses(root, [&](OpOperand &use) { return use.getOwner() == cast; }))
        source = cast->getOperand(0);
    }
    auto root = dyn_cast<OpResult>(getViewRoot(source));
    std::optional<Layout> layout = getLayoutInRoot(source);
    if (!root || !layout || isWeight(root) || absorbs(root.getOwner()))
      continue;
    layout = layout->compose(getStorage(root));
    Placement placement{buffer, getStorage(root),
                        getElementTypeOrSelf(returned)};
    if (layout && layout->isDense() &&
        getElementCount(layout->getShape()) ==
            getElementCount(getShape(root)) &&
        outputs.try_emplace(root, placement).second)
      returnedInPlace[returned] = buffer;
  }
}

bool ProgramBuilder::absorbs(Operation *op) const {
  return target.convertsHalvesOnAccess() &&
         (isCastFromHalf(op) ||
          (isCastToHalf(op) && returnedInPlace.contains(op->getResult(0)) &&
           !outputs.contains(op->getResult(0))));
}

std::string ProgramBuilder::addDispatch(Location loc, StringRef kind,
                                        ArrayRef<Placement> operands) {
  kind = kind.split('.').second;
  std::string name = (kind + "_" + Twine(kernelCounts[kind]++)).str();
  exec::DispatchOp::create(
      body, loc, name,
      llvm::map_to_vector(operands, std::mem_fn(&Placement::buffer)));
  return name;
}

Placement ProgramBuilder::allocate(Value tensor, const Layout &layout,
                                   Type element) {
  Extent bytes = getElementCount(getShape(tensor)) * getElementBytes(element);
  return {exec::AllocOp::create(body, tensor.getLoc(),
                                body.getType<exec::BufferType>(),
                                ExtentSum(bytes), /*offset=*/nullptr),
          layout, element};
}

/// Returns true for a constant bias or mask whose matrices are those of the
/// scores.
static bool isScoreTable(Value weight) {
  Layout own = Layout::getDense(getShape(weight));
  constexpr unsigned kQueryKeyValue = 3;
  SplatElementsAttr splat;
  return own.getRank() >= 2 && !matchPattern(weight, m_Constant(&splat)) &&
         allUses(weight, [&](OpOperand &use) {
           std::optional<Layout> view = getLayoutInRoot(use.get());
           auto attention = dyn_cast<AttentionOp>(use.getOwner());
           return attention && use.getOperandNumber() >= kQueryKeyValue &&
                  view &&
                  view->getDimensions().take_back(2) ==
                      own.getDimensions().take_back(2);
         });
}

Placement ProgramBuilder::placeWeight(Value weight) {
  auto [known, isNew] = constants.try_emplace(weight);
  if (isNew) {
    auto constant = exec::ConstantOp::create(
        body, weight.getLoc(), body.getType<exec::BufferType>(),
        /*balance=*/Type(), weight,
        /*transposed=*/target.readsScoresByKey() && isScoreTable(weight));
    known->second = {constant.getResult(), constant.getLayout(),
                     constant.getElementType()};
  }
  return known->second;
}

/// Views and weights are placed when first read, so that those which only feed
/// other weights never take any room.
Placement ProgramBuilder::find(Value tensor) {
  SmallVector<std::pair<Value, Layout>> views;
  while (!placements.contains(tensor)) {
    std::optional<Layout> view = getViewLayout(tensor);
    if (absorbs(tensor.getDefiningOp()))
      view = Layout::getDense(getShape(tensor));
    if (view) {
      views.emplace_back(tensor, *view);
      tensor = tensor.getDefiningOp()->getOperand(0);
      continue;
    }
    placements[tensor] = placeWeight(tensor);
  }

  Placement placement = placements[tensor];
  for (auto &[result, view] : llvm::reverse(views)) {
    if (std::optional<Layout> composed = view.compose(placement.layout))
      placement.layout = *composed;
    else
      placement = {makeDense(tensor).buffer, view, placement.element};
    placements[tensor = result] = placement;
  }
  return placement;
}

Placement ProgramBuilder::makeDense(Value tensor) {
  Placement dense = allocate(tensor, Layout::getDense(getShape(tensor)),
                             placements[tensor].element);
  copy(tensor, placements[tensor], dense);
  return placements[tensor] = dense;
}

Placement ProgramBuilder::read(OpOperand &use) {
  // A linear's weight is a constant of its own even if it is a view, so that it
  // can take the product's format at compile time.
  Value tensor = use.get();
  if (auto linear = dyn_cast<LinearOp>(use.getOwner());
      linear && use == linear.getWeightMutable() && isWeight(tensor))
    return placeWeight(tensor);
  Placement placement = find(tensor);
  return canReadThrough(use, placement.layout) ? placement : makeDense(tensor);
}

Placement ProgramBuilder::getPart(OpOperand &input) {
  auto concat = cast<ConcatOp>(input.getOwner());
  int64_t axis = normalizeAxis(concat.getAxis(), concat), start = 0;
  for (Value earlier : concat.getInputs().take_front(input.getOperandNumber()))
    start += getShape(earlier)[axis].getFactor();
  Placement whole = write(concat->getResult(0));
  return {whole.buffer,
          whole.layout.slice(axis, start, getShape(input.get())[axis]),
          whole.element};
}

/// A result that is only concatenated, perhaps after a permutation, is stored
/// directly in its part.
std::optional<Placement> ProgramBuilder::placeInConcat(OpResult result) {
  Value part = result;
  if (part.hasOneUse() && isa<ViewOp>(*part.user_begin()))
    part = part.user_begin()->getResult(0);
  if (!part.hasOneUse() || !isa<ConcatOp>(*part.user_begin()) ||
      isa<ConcatOp>(result.getOwner()))
    return std::nullopt;
  Shape shape = getShape(result);
  Layout view = getViewLayout(part).value_or(Layout::getDense(shape));
  std::optional<Layout> storage = view.invertPermutation(shape);
  if (!storage)
    return std::nullopt;
  Placement slot = getPart(*part.use_begin());
  storage = storage->compose(slot.layout);
  // A tiled copy beats a kernel that scatters.
  if (!storage || (isAccumulated(result) && !slot.element.isF32()) ||
      (storage->getRank() > 0 && storage->getDimensions().back().getRunLength(
                                     exec::kRowGroup) < exec::kRowGroup))
    return std::nullopt;
  placements[part] = slot;
  return Placement{slot.buffer, *storage, slot.element};
}

Placement ProgramBuilder::write(OpResult result) {
  if (auto known = placements.find(result); known != placements.end())
    return known->second;
  if (std::optional<Placement> part = placeInConcat(result))
    return placements[result] = *part;
  if (auto output = outputs.find(result); output != outputs.end())
    return placements[result] = output->second;
  return placements[result] =
             allocate(result, getStorage(result), getElementTypeOrSelf(result));
}

void ProgramBuilder::map(Location loc, ArrayRef<Placement> inputs,
                         TypeRange elementTypes, const Placement &result,
                         function_ref<Value(OpBuilder &, ValueRange)> build) {
  SmallVector<Placement, 4> operands(inputs);
  operands.push_back(result);
  auto layouts =
      llvm::map_to_vector<4>(operands, std::mem_fn(&Placement::layout));
  exec::regroupForMap(layouts);
  auto kernel = dispatch<exec::MapOp>(
      loc, operands,
      exec::getLayoutsAttr(loc.getContext(), ArrayRef(layouts).drop_back()),
      layouts.back());
  OpBuilder builder(loc.getContext());
  buildScalarRegion(builder, loc, kernel.getBody(), elementTypes,
                    [&](ValueRange x) { return build(builder, x); });
}

void ProgramBuilder::copy(Value tensor, const Placement &from,
                          const Placement &to) {
  map(tensor.getLoc(), from, getElementTypeOrSelf(tensor), to,
      [](OpBuilder &, ValueRange x) { return x.front(); });
}

void ProgramBuilder::finish() {
  for (auto [returned, buffer] : getOutputs())
    if (returnedInPlace.lookup(returned) != buffer)
      copy(returned, find(returned),
           {buffer, Layout::getDense(getShape(returned)),
            getElementTypeOrSelf(returned)});
  for (auto &[kernel, types] : storageTypes)
    if (types != kernel.getValueTypes())
      kernel.setStorageAttr(body.getTypeArrayAttr(types));

  // Going backward, an op is needed once a user of it has moved.
  Block *block = program.getBody();
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (llvm::any_of(op.getUsers(), [&](Operation *user) {
          return user->getBlock() == block;
        }))
      op.moveBefore(block, block->begin());
}
