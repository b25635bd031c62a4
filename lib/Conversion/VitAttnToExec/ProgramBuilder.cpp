//===- ProgramBuilder.cpp - Where each tensor lives -----------------------===//

#include "ProgramBuilder.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

ArrayAttr vitattn::getLayoutsAttr(MLIRContext *context,
                                  ArrayRef<Layout> layouts) {
  return ArrayAttr::get(
      context,
      llvm::map_to_vector(layouts, [&](const Layout &layout) -> Attribute {
        return LayoutAttr::get(context, layout);
      }));
}

ProgramBuilder::ProgramBuilder(func::FuncOp function)
    : function(function), body(function) {
  ExtentSum elements;
  forEachTensor(function, [&](Value tensor) {
    elements += getElementCount(getShape(tensor));
  });
  for (auto attention : function.getOps<AttentionOp>())
    elements += getElementCount(attention.getScoreShape());
  program = exec::ProgramOp::create(
      body, function.getLoc(), body.getStrArrayAttr(getSizeNames(function)),
      elements, /*weights=*/nullptr, /*workspace=*/nullptr);

  size_t buffers = function.getNumArguments() + function.getNumResults();
  Block *block = body.createBlock(
      &program.getBodyRegion(), {},
      SmallVector<Type>(buffers, body.getType<exec::BufferType>()),
      SmallVector<Location>(buffers, function.getLoc()));
  for (auto [input, buffer] :
       llvm::zip(function.getArguments(), block->getArguments()))
    placements[input] = {buffer, Layout::getDense(getShape(input))};
  claimOutputs();
}

void ProgramBuilder::claimOutputs() {
  for (auto [returned, buffer] : getOutputs()) {
    auto root = dyn_cast<OpResult>(getViewRoot(returned));
    std::optional<Layout> layout = getLayoutInRoot(returned);
    if (!root || !layout || isWeight(root))
      continue;
    layout = layout->compose(getStorage(root));
    if (layout && layout->isDense() &&
        getElementCount(layout->getShape()) == getElementCount(getShape(root)))
      outputs.try_emplace(root, buffer);
  }
}

std::string ProgramBuilder::getKernelName(StringRef kind) {
  kind = kind.split('.').second;
  return (kind + "_" + Twine(kernelCounts[kind]++)).str();
}

Value ProgramBuilder::allocate(Value tensor) {
  Extent bytes = getElementCount(getShape(tensor)) *
                 getElementBytes(getElementTypeOrSelf(tensor));
  return exec::AllocOp::create(body, tensor.getLoc(),
                               body.getType<exec::BufferType>(),
                               ExtentSum(bytes), /*offset=*/nullptr);
}

/// Views and weights are placed when first read, so that those which only feed
/// other weights never take any room.
Placement ProgramBuilder::find(Value tensor) {
  SmallVector<std::pair<Value, Layout>> views;
  while (!placements.contains(tensor)) {
    if (std::optional<Layout> view = getViewLayout(tensor)) {
      views.emplace_back(tensor, *view);
      tensor = tensor.getDefiningOp()->getOperand(0);
      continue;
    }
    auto [offset, layout] = weights.add(tensor);
    placements[tensor] = {
        exec::WeightsOp::create(body, tensor.getLoc(),
                                body.getType<exec::BufferType>(), offset),
        layout};
  }

  Placement placement = placements[tensor];
  for (auto &[result, view] : llvm::reverse(views)) {
    if (std::optional<Layout> composed = view.compose(placement.layout))
      placement.layout = *composed;
    else
      placement = {makeDense(tensor).buffer, view};
    placements[tensor = result] = placement;
  }
  return placement;
}

Placement ProgramBuilder::makeDense(Value tensor) {
  Placement dense{allocate(tensor), Layout::getDense(getShape(tensor))};
  copy(tensor, placements[tensor], dense);
  return placements[tensor] = dense;
}

Placement ProgramBuilder::read(OpOperand &use) {
  Placement placement = find(use.get());
  return canReadThrough(use, placement.layout) ? placement
                                               : makeDense(use.get());
}

Placement ProgramBuilder::getPart(OpOperand &input) {
  auto concat = cast<ConcatOp>(input.getOwner());
  int64_t axis = normalizeAxis(concat.getAxis(), concat), start = 0;
  for (Value earlier : concat.getInputs().take_front(input.getOperandNumber()))
    start += getShape(earlier)[axis].getFactor();
  Placement whole = write(concat->getResult(0));
  return {whole.buffer,
          whole.layout.slice(axis, start, getShape(input.get())[axis])};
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
  std::optional<Layout> storage = view.invert(shape);
  if (!storage || !view.isPermutationOf(getElementCount(shape)))
    return std::nullopt;
  Placement target = getPart(*part.use_begin());
  storage = storage->compose(target.layout);
  // A tiled copy beats a kernel that scatters.
  if (!storage ||
      (storage->getRank() > 0 && storage->getDimensions().back().getRunLength(
                                     exec::kRowGroup) < exec::kRowGroup))
    return std::nullopt;
  placements[part] = target;
  return Placement{target.buffer, *storage};
}

Placement ProgramBuilder::write(OpResult result) {
  if (auto known = placements.find(result); known != placements.end())
    return known->second;
  if (std::optional<Placement> part = placeInConcat(result))
    return placements[result] = *part;
  Value output = outputs.lookup(result);
  return placements[result] = {output ? output : allocate(result),
                               getStorage(result)};
}

/// Regroups layouts of one shape as batches of matrices. The columns are as
/// long a run of the last layout, the result, as all can follow. If an input
/// runs along another axis, that axis becomes the rows, so that the kernel
/// transposes in registers.
static void regroupForMap(MutableArrayRef<Layout> layouts) {
  auto isRun = [](const Dimension &dimension) {
    return !dimension.getSteps().empty() && dimension.getRunLength(2) == 2;
  };
  auto findRun = [&](const Layout &layout) {
    return llvm::find_if(layout.getDimensions(), isRun) -
           layout.getDimensions().begin();
  };
  int64_t rank = layouts.back().getRank();
  auto order = llvm::to_vector(llvm::seq(rank));
  auto moveLast = [&](int64_t axis) {
    llvm::erase(order, axis);
    order.push_back(axis);
  };

  int64_t columns = findRun(layouts.back());
  bool transposes = false;
  if (columns < rank) {
    for (const Layout &input : layouts.drop_back()) {
      int64_t run = findRun(input);
      if (!transposes && run < rank && run != columns &&
          !input[columns].isUniform()) {
        moveLast(run);
        transposes = true;
      }
    }
    moveLast(columns);
  }
  for (Layout &layout : layouts)
    layout = layout.transpose(order);

  int64_t firstColumn = std::max<int64_t>(rank - 1, 0);
  while (!transposes && firstColumn > 0 &&
         llvm::none_of(layouts, [&](const Layout &layout) {
           return layout.join(firstColumn - 1, rank).isSplit();
         }))
    --firstColumn;
  int64_t firstRow = transposes ? rank - 2 : 0;
  for (Layout &layout : layouts)
    layout = layout.asMatrices(firstRow, firstColumn);
}

void ProgramBuilder::map(Location loc, ArrayRef<Placement> inputs,
                         TypeRange elementTypes, const Placement &result,
                         function_ref<Value(OpBuilder &, ValueRange)> build) {
  SmallVector<Value> buffers;
  SmallVector<Layout> layouts;
  for (const Placement &placement :
       llvm::concat<const Placement>(inputs, ArrayRef(result))) {
    buffers.push_back(placement.buffer);
    layouts.push_back(placement.layout);
  }
  regroupForMap(layouts);
  auto kernel = dispatch<exec::MapOp>(
      loc, buffers,
      getLayoutsAttr(loc.getContext(), ArrayRef(layouts).drop_back()),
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
    if (outputs.lookup(getViewRoot(returned)) != buffer)
      copy(returned, find(returned),
           {buffer, Layout::getDense(getShape(returned))});
  if (ElementsAttr bytes = weights.evaluate())
    program.setWeightsAttr(bytes);
}
