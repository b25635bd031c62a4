//===- FoldGains.cpp - Fold gains and shifts into weights -----------------===//
//
// An epilogue may start with a gain and a shift for each channel. Those of a
// layer norm move forward into the linears that read it, and those of a linear
// move back into its own weight and bias:
//
//   (x * gain + shift) W + b = x (gain W) + (shift W + b)
//   (x W + b) * gain + shift = x (W gain) + (b * gain + shift)
//
// The biases are computed here. The weights are only checked, and are rescaled
// when the graph is lowered.
//
//===----------------------------------------------------------------------===//

#include "Channels.h"
#include "Rewriting.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_FOLDGAINSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

namespace {
/// The start of an epilogue: `result = first argument * gain + shift`.
struct Affine {
  Channels gain, shift;
  Value result;
};
} // namespace

/// If the only use of `scalar` combines it with a constant for each channel by
/// `ScalarOp`, reads those into `constants` and returns the combination.
/// Otherwise returns `scalar`.
template <typename ScalarOp>
static Value matchStep(Value scalar, ValueRange extras, Channels &constants) {
  if (!scalar.hasOneUse() || !isa<ScalarOp>(*scalar.user_begin()))
    return scalar;
  OpOperand &use = *scalar.use_begin();
  Value other = use.getOwner()->getOperand(1 - use.getOperandNumber());
  std::optional<Channels> values;
  if (auto argument = dyn_cast<BlockArgument>(other))
    values = readChannels(extras[argument.getArgNumber() - 1],
                          llvm::size(constants));
  else if (FloatAttr splat; matchPattern(other, m_Constant(&splat)))
    values.emplace(constants.size(), splat.getValue().convertToFloat());
  if (!values)
    return scalar;
  constants = *values;
  return use.getOwner()->getResult(0);
}

template <typename Op>
static std::optional<Affine> matchAffine(Op op) {
  Extent width = getShape(op.getResult()).back();
  if (op.getEpilogue().empty() || !width.isConstant())
    return std::nullopt;
  Value first = op.getEpilogue().getArgument(0);
  Affine affine{
      Channels(width.getFactor(), 1), Channels(width.getFactor()), {}};
  Value scaled = matchStep<arith::MulFOp>(first, op.getExtras(), affine.gain);
  affine.result =
      matchStep<arith::AddFOp>(scaled, op.getExtras(), affine.shift);
  return affine.result == first ? std::nullopt : std::optional(affine);
}

template <typename Op>
static void removeAffine(Op op, Affine &affine) {
  affine.result.replaceAllUsesWith(op.getEpilogue().getArgument(0));
  pruneFusedRegion(op.getEpilogue(), op.getExtrasMutable());
}

static bool isIdentity(ArrayRef<float> gain) {
  return llvm::all_of(gain, [](float factor) { return factor == 1; });
}

/// Multiplies a linear's weight by `gain`, taken as a tensor of `shape`.
static void rescaleWeight(LinearOp op, ArrayRef<float> gain,
                          ArrayRef<int64_t> shape) {
  if (isIdentity(gain))
    return;
  GraphBuilder b(op.getLoc(), op);
  op.getWeightMutable().assign(
      RescaleOp::create(b, op.getWeight(), b.constant(shape, gain)));
}

/// Returns true if `use` is a linear's input, made of whole rows of `norm`.
static bool readsWholeRows(OpOperand &use, LayerNormOp norm) {
  std::optional<Layout> view = getLayoutInRoot(use.get());
  if (!isa<LinearOp>(use.getOwner()) || use.getOperandNumber() != 0 || !view)
    return false;
  Shape shape = getShape(norm.getResult());
  return view->getShape().back() == shape.back() &&
         getColumnIndices(*view, shape) ==
             Layout::getDense(shape.back()).broadcast(view->getShape());
}

/// Returns true if the weight stays finite when each row takes its gain. A
/// normalised input is bounded, so underflow does no harm.
static bool canTakeRowGains(LinearOp op, ArrayRef<float> gain) {
  bool isFinite = true;
  auto check = [&](int64_t row, ArrayRef<float> weights) {
    for (float weight : weights)
      isFinite &= std::isfinite(weight * gain[row]);
  };
  return isIdentity(gain) ||
         (succeeded(forEachRow(op.getWeight(), check)) && isFinite);
}

static void foldIntoUsers(LayerNormOp norm) {
  std::optional<Affine> affine = matchAffine(norm);
  if (!affine ||
      affine->result != norm.getEpilogue().front().back().getOperand(0))
    return;
  SmallVector<OpOperand *> uses;
  forEachUseThroughViews(norm, [&](OpOperand &use) { uses.push_back(&use); });
  if (!llvm::all_of(uses,
                    [&](OpOperand *use) { return readsWholeRows(*use, norm); }))
    return;

  SmallVector<std::pair<LinearOp, Channels>> biases;
  for (OpOperand *use : uses) {
    auto linear = cast<LinearOp>(use->getOwner());
    std::optional<Channels> bias = getShiftedBias(linear, affine->shift);
    if (!bias || !canTakeRowGains(linear, affine->gain))
      return;
    biases.emplace_back(linear, *bias);
  }
  for (auto &[linear, bias] : biases) {
    rescaleWeight(linear, affine->gain, {llvm::size(affine->gain), 1});
    setBias(linear, bias);
  }
  removeAffine(norm, *affine);
}

/// Returns true if no weight overflows or underflows when each column takes its
/// gain. The input may be large enough to show either.
static bool canTakeColumnGains(LinearOp op, ArrayRef<float> gain) {
  bool isInRange = true;
  auto check = [&](int64_t, ArrayRef<float> weights) {
    for (auto [weight, factor] : llvm::zip_equal(weights, gain))
      isInRange &= std::isnormal(weight * factor) ||
                   (weight * factor == 0 && (weight == 0 || factor == 0));
  };
  return isIdentity(gain) ||
         (succeeded(forEachRow(op.getWeight(), check)) && isInRange);
}

static void foldOwnEpilogue(LinearOp op) {
  std::optional<Affine> affine = matchAffine(op);
  std::optional<Channels> bias = affine ? readBias(op) : std::nullopt;
  if (!affine || !bias || !canTakeColumnGains(op, affine->gain))
    return;
  for (auto [value, gain, shift] :
       llvm::zip_equal(*bias, affine->gain, affine->shift)) {
    value = std::fma(value, gain, shift);
    if (!std::isfinite(value))
      return;
  }
  rescaleWeight(op, affine->gain, {llvm::size(affine->gain)});
  setBias(op, *bias);
  removeAffine(op, *affine);
}

namespace {
struct FoldGainsPass : vitattn::impl::FoldGainsPassBase<FoldGainsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<TargetAttrInterface> target = getTarget(function);
    if (failed(target) || failed(verifyNamedGraph(function)))
      return signalPassFailure();
    // Small gains would take the weights out of f16's range.
    if (target->getPrecision() == "f16")
      return;
    llvm::for_each(function.getOps<LayerNormOp>(), foldIntoUsers);
    llvm::for_each(function.getOps<LinearOp>(), foldOwnEpilogue);
  }
};
} // namespace
