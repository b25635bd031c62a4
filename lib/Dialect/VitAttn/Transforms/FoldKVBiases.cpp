//===- FoldKVBiases.cpp - Remove the biases of keys and values ------------===//
//
// A bias on the keys adds one amount to a whole row of scores, which softmax
// ignores. A bias on the values passes through weights that sum to 1, and so is
// a shift of the next linear's input.
//
// One linear may compute queries, keys and values side by side, so its bias is
// judged column by column: an entry goes unless some reader needs it.
//
//===----------------------------------------------------------------------===//

#include "Channels.h"
#include "Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_FOLDKVBIASESPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

namespace {
/// A linear that reads an attention's output, and for each of its input
/// channels the column of the projection that the values came from.
struct Heir {
  LinearOp linear;
  std::vector<int64_t> columns;
};
} // namespace

/// Returns the positions along `dimension`, counted from the layout's offset.
static std::vector<int64_t> listPositions(const Layout &layout,
                                          const Dimension &dimension) {
  std::vector<int64_t> positions = listOffsets(dimension);
  for (int64_t offset = layout.getOffset().estimate(1);
       int64_t &position : positions)
    position += offset;
  return positions;
}

/// Returns the columns among `indices`, however often each is broadcast.
static std::vector<int64_t> listColumns(const Layout &indices) {
  Dimension all = indices.join(0, indices.getRank()), moving;
  for (const Step &step : all.getSteps())
    if (step.stride != 0)
      moving.append(step);
  return listPositions(indices, moving);
}

/// Returns true if adding to every score of a row leaves its weights alone. A
/// finite fill, unlike minus infinity, would not move with the other scores.
static bool ignoresRowOffsets(AttentionOp op) {
  if (op.getScores().empty())
    return true;
  for (Value score = op.getScores().getArgument(0); score.hasOneUse();) {
    Operation *user = *score.user_begin();
    if (isa<YieldOp>(user))
      return true;
    bool masks = isa<arith::SelectOp>(user) &&
                 llvm::any_of(user->getOperands(), [](Value fill) {
                   return matchPattern(fill, m_NegInfFloat());
                 });
    if (!masks && !isa<arith::AddFOp, arith::SubFOp>(user))
      return false;
    score = user->getResult(0);
  }
  return false;
}

/// Adds to `heirs` the linears that can take over the bias of the values, whose
/// columns are `indices`. Adds none unless all readers of the output can.
static bool findHeirs(AttentionOp op, const Layout &indices,
                      SmallVectorImpl<Heir> &heirs) {
  if (op.getZeroNanRows())
    return false;
  auto dimensions = llvm::to_vector(indices.getDimensions());
  dimensions.end()[-2] = Dimension();
  Layout output = Layout(dimensions, indices.getOffset())
                      .broadcast(getShape(op.getOutput()));

  SmallVector<Heir> found;
  bool areAllHeirs = true;
  forEachUseThroughViews(op.getOutput(), [&](OpOperand &use) {
    auto linear = dyn_cast<LinearOp>(use.getOwner());
    std::optional<Layout> input = getLayoutInRoot(use.get());
    input = input ? input->compose(output) : std::nullopt;
    if (linear && use == linear.getInputMutable() && input &&
        isWeight(linear.getWeight()) &&
        input->join(0, input->getRank() - 1).isUniform())
      found.push_back(
          {linear, listPositions(*input, input->getDimensions().back())});
    else
      areAllHeirs = false;
  });
  if (areAllHeirs)
    llvm::append_range(heirs, found);
  return areAllHeirs;
}

/// Returns true if `use`, which reads the columns `indices` of a projection,
/// can do without their bias once `heirs` have taken it over.
static bool canSpareBias(OpOperand &use, const Layout &indices,
                         SmallVectorImpl<Heir> &heirs) {
  auto op = dyn_cast<AttentionOp>(use.getOwner());
  if (!op || (use != op.getKeyMutable() && use != op.getValueMutable()) ||
      !indices.getDimensions().end()[-2].isUniform())
    return false;
  return use == op.getKeyMutable() ? ignoresRowOffsets(op)
                                   : findHeirs(op, indices, heirs);
}

static void foldBias(LinearOp projection) {
  if (!projection.getBias() || !projection.getEpilogue().empty())
    return;
  std::optional<Channels> bias = readBias(projection);
  if (!bias)
    return;

  // Start from all that is finite, and put back what a reader needs.
  Channels removed = *bias;
  std::ranges::replace_if(
      removed, [](float value) { return !std::isfinite(value); }, 0);
  SmallVector<Heir> heirs;
  bool areColumnsKnown = true, isSpared = false;
  forEachUseThroughViews(projection, [&](OpOperand &use) {
    std::optional<Layout> view = getLayoutInRoot(use.get());
    std::optional<Layout> indices =
        view ? getColumnIndices(*view, getShape(projection)) : std::nullopt;
    if (!indices)
      areColumnsKnown = false;
    else if (canSpareBias(use, *indices, heirs))
      isSpared = true;
    else
      for (int64_t column : listColumns(*indices))
        removed[column] = 0;
  });
  if (!areColumnsKnown || !isSpared)
    return;

  SmallVector<Channels> inherited;
  for (const Heir &heir : heirs) {
    std::optional<Channels> shifted = getShiftedBias(
        heir.linear, llvm::map_to_vector(heir.columns, [&](int64_t column) {
          return removed[column];
        }));
    if (!shifted)
      return;
    inherited.push_back(*shifted);
  }
  for (auto [heir, shifted] : llvm::zip_equal(heirs, inherited))
    setBias(heir.linear, shifted);
  for (auto [value, gone] : llvm::zip_equal(*bias, removed))
    value -= gone;
  setBias(projection, *bias);
}

namespace {
struct FoldKVBiasesPass
    : vitattn::impl::FoldKVBiasesPassBase<FoldKVBiasesPass> {
  void runOnOperation() override {
    if (failed(verifyNamedGraph(getOperation())))
      return signalPassFailure();
    llvm::for_each(getOperation().getOps<LinearOp>(), foldBias);
  }
};
} // namespace
