//===- ArithmeticOps.cpp - Ops that compute -------------------------------===//

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"
#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::vitattn;

/// Returns the shape that the operands' dimensions before their last two
/// broadcast to.
static FailureOr<Shape> inferBatchShape(ShapeChecker &check,
                                        ValueRange operands) {
  Shape batch;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    Shape shape = getShape(operand);
    if (failed(check.rankAtLeast(shape, 2, "operand #" + Twine(index))) ||
        failed(check.broadcast(batch, ArrayRef(shape).drop_back(2),
                               "the leading dimensions of operand #" +
                                   Twine(index))))
      return failure();
  }
  return batch;
}

static LogicalResult verifyFusedRegion(Region &region, ValueRange extras) {
  SmallVector<Type> types = getFusedArgumentTypes(region.getContext(), extras);
  return verifyScalarRegion(region, types, types.front());
}

//===----------------------------------------------------------------------===//
// LinearOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> LinearOp::inferShape(Adaptor op, ShapeChecker &check) {
  Shape shape = getShape(op.getInput()), weight = getShape(op.getWeight());
  if (failed(check.rankAtLeast(shape, 1, "the input")) ||
      failed(check.equal(llvm::size(weight), 2, "the rank of the weight")) ||
      failed(check.equal(weight[0], shape.back(),
                         "the rows of the [in, out] weight")))
    return failure();
  shape.back() = weight[1];
  if (op.getBias() &&
      failed(check.equal(getShape(op.getBias()), Shape{weight[1]}, "the bias")))
    return failure();
  if (failed(check.broadcastTo(op.getExtras(), shape, "each 'with' operand")))
    return failure();
  return shape;
}

LogicalResult LinearOp::verifyRegions() {
  return verifyFusedRegion(getEpilogue(), getExtras());
}

//===----------------------------------------------------------------------===//
// MatmulOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> MatmulOp::inferShape(Adaptor op, ShapeChecker &check) {
  FailureOr<Shape> shape = inferBatchShape(check, op.getOperands());
  if (failed(shape))
    return failure();
  Shape lhs = getShape(op.getLhs()), rhs = getShape(op.getRhs());
  Extent depth = rhs.end()[-2], columns = rhs.back();
  if (op.getTransposeRhs())
    std::swap(depth, columns);
  if (failed(check.equal(depth, lhs.back(),
                         "the contracted dimension of the right operand")))
    return failure();
  shape->append({lhs.end()[-2], columns});
  return *shape;
}

/// Absorbs a transpose of the right operand's matrices.
LogicalResult MatmulOp::canonicalize(MatmulOp op, PatternRewriter &rewriter) {
  auto transpose = op.getRhs().getDefiningOp<TransposeOp>();
  if (!transpose)
    return failure();
  auto swap = llvm::to_vector(llvm::seq(int64_t(transpose.getPerm().size())));
  std::swap(swap.end()[-2], swap.back());
  if (!llvm::equal(transpose.getPerm(), swap))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    op.getRhsMutable().assign(transpose.getInput());
    op.setTransposeRhs(!op.getTransposeRhs());
  });
  return success();
}

//===----------------------------------------------------------------------===//
// ScaleOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> ScaleOp::inferShape(Adaptor op, ShapeChecker &) {
  return getShape(op.getInput());
}

std::optional<APFloat> vitattn::combineFactors(const APFloat &lhs,
                                               const APFloat &rhs) {
  APFloat product = lhs * rhs;
  return product.isNormal() ? std::optional(product) : std::nullopt;
}

OpFoldResult ScaleOp::fold(FoldAdaptor) {
  if (getFactor().isExactlyValue(1))
    return getInput();
  auto inner = getInput().getDefiningOp<ScaleOp>();
  std::optional<APFloat> factor =
      inner ? combineFactors(inner.getFactor(), getFactor()) : std::nullopt;
  if (!factor)
    return {};
  getInputMutable().assign(inner.getInput());
  setFactor(*factor);
  return getResult();
}

//===----------------------------------------------------------------------===//
// RescaleOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> RescaleOp::inferShape(Adaptor op, ShapeChecker &check) {
  Shape shape = getShape(op.getInput());
  if (failed(check.broadcastTo(op.getFactors(), shape, "the factors")))
    return failure();
  return shape;
}

//===----------------------------------------------------------------------===//
// SoftmaxOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> SoftmaxOp::inferShape(Adaptor op, ShapeChecker &check) {
  Shape shape = getShape(op.getInput());
  if (failed(check.axis(op.getAxis(), shape)))
    return failure();
  return shape;
}

//===----------------------------------------------------------------------===//
// LayerNormOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> LayerNormOp::inferShape(Adaptor op, ShapeChecker &check) {
  Shape shape = getShape(op.getInput());
  if (failed(check.rankAtLeast(shape, 1, "the input")) ||
      failed(check.broadcastTo(op.getExtras(), shape, "each 'with' operand")))
    return failure();
  return shape;
}

LogicalResult LayerNormOp::verifyRegions() {
  return verifyFusedRegion(getEpilogue(), getExtras());
}

//===----------------------------------------------------------------------===//
// ReduceOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> ReduceOp::inferShape(Adaptor op, ShapeChecker &check) {
  Shape shape = getShape(op.getInput());
  if (failed(check.axis(op.getAxis(), shape)))
    return failure();
  shape[normalizeAxis(op.getAxis(), op.getInput())] = 1;
  return shape;
}

//===----------------------------------------------------------------------===//
// ElementwiseOp
//===----------------------------------------------------------------------===//

FailureOr<Shapes> ElementwiseOp::inferShapes(ShapeChecker &check) {
  if (getInputs().empty())
    return emitOpError("expected at least one input, but got none");
  Shape shape;
  for (auto [index, input] : llvm::enumerate(getInputs()))
    if (failed(
            check.broadcast(shape, getShape(input), "input #" + Twine(index))))
      return failure();
  return Shapes{shape};
}

LogicalResult ElementwiseOp::verifyRegions() {
  return verifyScalarRegion(getBody(), getElementTypes(getInputs()),
                            getType().getElementType());
}

//===----------------------------------------------------------------------===//
// AttentionOp
//===----------------------------------------------------------------------===//

FailureOr<Shapes> AttentionOp::inferShapes(ShapeChecker &check) {
  FailureOr<Shape> batch = inferBatchShape(check, getOperands().take_front(3));
  if (failed(batch))
    return failure();
  Shape query = getShape(getQuery()), key = getShape(getKey()),
        value = getShape(getValue());
  Shape output = *batch, scores = *batch;
  output.append({query.end()[-2], value.back()});
  scores.append({query.end()[-2], key.end()[-2]});
  if (failed(check.equal(key.back(), query.back(), "the keys' head size")) ||
      failed(check.equal(value.end()[-2], key.end()[-2],
                         "the number of values")) ||
      failed(check.broadcastTo(getExtras(), scores, "each 'with' operand")))
    return failure();
  if (std::optional<int64_t> heads = getAveragedHeads()) {
    std::optional<Extent> groups = getElementCount(*batch).divide(*heads);
    if (!groups || !getWeights())
      return check.expected("'averaged_heads'")
             << "divide the leading dimensions " << toString(*batch)
             << " of an op that returns weights, but got " << *heads;
    scores = {*groups, scores.end()[-2], scores.back()};
  }
  return getWeights() ? Shapes{output, scores} : Shapes{output};
}

bool AttentionOp::hasHeadsAbove(int64_t limit) {
  return llvm::any_of(ValueRange{getKey(), getValue()}, [&](Value heads) {
    Extent size = getShape(heads).back();
    return !size.isConstant() || size.getFactor() > limit;
  });
}

Shape AttentionOp::getScoreShape() {
  Shape shape = getShape(getOutput());
  shape.back() = getShape(getKey()).end()[-2];
  return shape;
}

AttentionOp AttentionOp::rebuild(OpBuilder &builder, ValueRange operands,
                                 TypeRange results) {
  auto copy = AttentionOp::create(builder, getLoc(), results, operands,
                                  getProperties());
  copy.removeAveragedHeadsAttr();
  IRMapping mapping;
  getScores().cloneInto(&copy.getScores(), mapping);
  return copy;
}

LogicalResult AttentionOp::verifyRegions() {
  return verifyFusedRegion(getScores(), getExtras());
}

/// Drops weights that nothing reads.
LogicalResult AttentionOp::canonicalize(AttentionOp op,
                                        PatternRewriter &rewriter) {
  if (!op.getWeights() || !op.getWeights().use_empty())
    return failure();
  AttentionOp lean =
      op.rebuild(rewriter, op.getOperands(), op.getOutput().getType());
  rewriter.replaceOp(op, {lean.getOutput(), Value()});
  return success();
}

#define GET_OP_CLASSES
#include "vitattn/Dialect/VitAttn/IR/VitAttnOps.cpp.inc"
