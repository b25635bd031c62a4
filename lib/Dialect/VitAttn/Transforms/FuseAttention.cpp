//===- FuseAttention.cpp - Find and fuse attention ------------------------===//
//
// From each softmax, look backward for the product that makes its scores, and
// forward for the product that reads its weights:
//
//   matmul -> (scale | elementwise | regroup)* -> softmax
//          -> (NaN guard | regroup)* -> matmul
//
// A regroup is a reshape of the leading dimensions, such as the one that folds
// heads into the batch. The fused op can work in the last product's shape
// throughout.
//
// Queries, keys and values are whatever the products read. No transpose has to
// be recognised, because any of them may be a view. Other users of the
// scores keep the original ops.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "vitattn/Dialect/VitAttn/Transforms/AttentionSites.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_FUSEATTENTIONPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// The most ops between a softmax and either of its products.
static constexpr size_t kMaxSteps = 32;

/// Matches `isnan(x) ? 0 : x`.
static bool isNaNGuard(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise || op->getNumOperands() != 1)
    return false;
  Block &body = elementwise.getBody().front();
  Value x = body.getArgument(0);
  auto select = body.back().getOperand(0).getDefiningOp<arith::SelectOp>();
  if (!select || select.getFalseValue() != x ||
      !matchPattern(select.getTrueValue(), m_AnyZeroFloat()))
    return false;
  auto test = select.getCondition().getDefiningOp<arith::CmpFOp>();
  return test && test.getLhs() == x && test.getRhs() == x &&
         (test.getPredicate() == arith::CmpFPredicate::UNO ||
          test.getPredicate() == arith::CmpFPredicate::UNE);
}

/// Returns true if `tensor` is computed from the result of `source`.
static bool dependsOn(Value tensor, Operation *source) {
  SetVector<Operation *> reached;
  reached.insert(source);
  for (size_t next = 0; next < reached.size(); ++next)
    for (Operation *user : reached[next]->getUsers())
      if (Operation *target = tensor.getDefiningOp();
          target && !target->isBeforeInBlock(user))
        reached.insert(user);
  return reached.contains(tensor.getDefiningOp());
}

/// Broadcasts `tensor` to `from`, then reshapes it to `to`.
static Value regroup(OpBuilder &builder, Value tensor, ArrayRef<Extent> from,
                     ArrayRef<Extent> to) {
  tensor = createView(builder, tensor,
                      Layout::getDense(getShape(tensor)).broadcast(from));
  return createView(builder, tensor, Layout::getDense(to));
}

namespace {
/// The ops of one attention, around its softmax.
class AttentionMatch {
public:
  explicit AttentionMatch(SoftmaxOp softmax) : softmax(softmax) {}

  /// Returns false, with a reason, if the softmax is not part of an attention.
  bool match();
  StringRef getReason() const { return reason; }
  void fuse(RewriterBase &rewriter);

private:
  bool matchScores(Value scores);
  bool matchWeights(Value tensor, size_t depth, bool mayBeGuarded);
  bool refuse(StringRef why) {
    reason = why;
    return false;
  }

  Value regroupFactor(OpBuilder &builder, Value factor);
  APFloat takeLeadingScales();

  SoftmaxOp softmax;
  MatmulOp scoreProduct, valueProduct;
  /// The results between the first product and the softmax, last first.
  SmallVector<Value> steps;
  DenseSet<Operation *> visited;
  /// The weights as other ops see them: the softmax or its NaN guard.
  Value weights;
  StringRef reason;
};
} // namespace

bool AttentionMatch::matchScores(Value scores) {
  Operation *op = scores.getDefiningOp();
  if (!op || steps.size() == kMaxSteps ||
      !(isa<MatmulOp>(op) || isPointwise(op) || isRegroup(op)) ||
      !visited.insert(op).second)
    return false;
  scoreProduct = dyn_cast<MatmulOp>(op);
  if (scoreProduct)
    return true;
  steps.push_back(scores);
  for (Value operand :
       llvm::SmallSetVector<Value, 4>(op->operand_begin(), op->operand_end()))
    if ((isRegroup(op) || operand.getType() == scores.getType()) &&
        matchScores(operand))
      return true;
  steps.pop_back();
  return false;
}

bool AttentionMatch::matchWeights(Value tensor, size_t depth,
                                  bool mayBeGuarded) {
  // The fused op has one set of weights, so nothing may read unguarded ones.
  mayBeGuarded = mayBeGuarded && tensor.hasOneUse();
  for (Operation *user : tensor.getUsers()) {
    if (auto product = dyn_cast<MatmulOp>(user);
        product && product.getLhs() == tensor) {
      Shape batch = getShape(product.getResult());
      batch.back() = getShape(tensor).back();
      if (getElementCount(batch) != getElementCount(getShape(tensor)))
        refuse("its weights are broadcast over several sets of values");
      else if (dependsOn(product.getRhs(), softmax))
        refuse("the values are computed from its weights");
      else
        return (valueProduct = product);
    }
    bool guards = mayBeGuarded && isNaNGuard(user);
    if (depth < kMaxSteps && (guards || isRegroup(user)) &&
        matchWeights(user->getResult(0), depth + 1, mayBeGuarded && !guards)) {
      if (guards)
        weights = user->getResult(0);
      return true;
    }
  }
  return false;
}

bool AttentionMatch::match() {
  if (normalizeAxis(softmax.getAxis(), softmax) !=
      softmax.getType().getRank() - 1)
    return refuse("it is not over the last axis");
  reason =
      "its input is not a matmul followed only by scales, biases and masks";
  if (!matchScores(softmax.getInput()))
    return false;
  reason = "its result is not the left operand of a matmul";
  weights = softmax;
  return matchWeights(softmax, /*depth=*/0, /*mayBeGuarded=*/true);
}

/// Gives a factor of the scores the leading dimensions of the last product.
Value AttentionMatch::regroupFactor(OpBuilder &builder, Value factor) {
  Shape own = getShape(factor), from = getShape(scoreProduct.getResult()),
        to = getShape(valueProduct.getResult());
  llvm::copy(ArrayRef(own).take_back(2), from.end() - 2);
  llvm::copy(ArrayRef(own).take_back(2), to.end() - 2);
  return regroup(builder, factor, from, to);
}

/// Removes the scales that come before any bias, and returns their product.
APFloat AttentionMatch::takeLeadingScales() {
  APFloat scale(1.0F);
  for (; !steps.empty(); steps.pop_back()) {
    Operation *op = steps.back().getDefiningOp();
    if (isRegroup(op))
      continue;
    auto step = dyn_cast<ScaleOp>(op);
    std::optional<APFloat> product =
        step ? combineFactors(scale, step.getFactor()) : std::nullopt;
    if (!product)
      break;
    scale = *product;
  }
  return scale;
}

void AttentionMatch::fuse(RewriterBase &rewriter) {
  rewriter.setInsertionPoint(valueProduct);
  Value key = scoreProduct.getRhs(), value = valueProduct.getRhs();
  if (!scoreProduct.getTransposeRhs())
    key = createMatrixTranspose(rewriter, key);
  if (valueProduct.getTransposeRhs())
    value = createMatrixTranspose(rewriter, value);
  Value query = regroupFactor(rewriter, scoreProduct.getLhs());
  key = regroupFactor(rewriter, key);

  Shape scoreShape = getShape(valueProduct.getResult());
  scoreShape.back() = getShape(weights).back();
  SmallVector<Value> chain(steps);
  chain.push_back(scoreProduct);
  APFloat scale = takeLeadingScales();

  // Every other operand of the remaining steps becomes a `with` operand.
  SmallVector<Value> extras;
  for (auto [step, scores] : llvm::zip(steps, llvm::drop_begin(chain))) {
    for (Value operand : step.getDefiningOp()->getOperands()) {
      if (operand == scores)
        continue;
      extras.push_back(
          getShape(step) == scoreShape
              ? operand
              : regroup(rewriter, operand, getShape(step), scoreShape));
    }
  }

  auto attention = AttentionOp::create(
      rewriter, softmax.getLoc(), valueProduct.getType(),
      getTensorType(scoreShape, rewriter.getF32Type()), query, key, value,
      extras, scale, /*zero_nan_rows=*/weights != softmax,
      /*averaged_heads=*/nullptr);
  auto applySteps = [&](ValueRange arguments) {
    Value score = arguments.front();
    for (size_t index : llvm::reverse(llvm::seq(steps.size()))) {
      Operation *op = steps[index].getDefiningOp();
      SmallVector<Value> scalars(op->getNumOperands(), score);
      for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
        if (operand.get() == chain[index + 1])
          continue;
        scalars[operand.getOperandNumber()] = arguments.back();
        arguments = arguments.drop_back();
      }
      if (isPointwise(op))
        score = inlinePointwise(rewriter, op, scalars);
    }
    return score;
  };
  if (!steps.empty())
    buildScalarRegion(rewriter, attention.getLoc(), attention.getScores(),
                      getFusedArgumentTypes(rewriter.getContext(), extras),
                      applySteps);

  rewriter.replaceAllUsesWith(weights,
                              createView(rewriter, attention.getWeights(),
                                         Layout::getDense(getShape(weights))));
  Block::iterator end = std::next(valueProduct->getIterator());
  rewriter.replaceOp(valueProduct, attention.getOutput());
  // Earlier users of the weights now come before the op that makes them.
  sortTopologically(softmax->getBlock(), {softmax->getIterator(), end});
}

StringRef vitattn::explainNotFused(SoftmaxOp softmax) {
  AttentionMatch attention(softmax);
  return attention.match() ? "optimisation is off" : attention.getReason();
}

namespace {
struct FuseAttentionPass
    : vitattn::impl::FuseAttentionPassBase<FuseAttentionPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(verifyNamedGraph(function)))
      return signalPassFailure();

    IRRewriter rewriter(&getContext());
    for (SoftmaxOp softmax : llvm::to_vector(function.getOps<SoftmaxOp>())) {
      AttentionMatch attention(softmax);
      bool matched = attention.match();
      if (remarks && matched)
        emitRemark(softmax.getLoc(), "softmax fused into attention");
      else if (remarks)
        emitRemark(softmax.getLoc(), "softmax not fused: ")
            << attention.getReason();
      if (matched)
        attention.fuse(rewriter);
    }

    // Remove the replaced ops, and weights that nothing else reads.
    RewritePatternSet patterns(&getContext());
    AttentionOp::getCanonicalizationPatterns(patterns, &getContext());
    if (failed(rewriteGraph(function, std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
