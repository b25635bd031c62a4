//===- ShapeChecker.cpp - Shape rules' diagnostics ------------------------===//

#include "vitattn/Dialect/VitAttn/IR/ShapeChecker.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::vitattn;

InFlightDiagnostic ShapeChecker::expected(const Twine &what) {
  return emitError() << "expected " << what << " to ";
}

void ShapeChecker::blame(const Extent &extent) {
  blamedSizes.insert_range(extent.getSymbols());
}

bool ShapeChecker::same(const Extent &lhs, const Extent &rhs) {
  if (lhs == rhs || (unify && unify(lhs, rhs)))
    return true;
  // One side can reach the other if it has a size of its own, and a factor that
  // leaves room.
  auto canReach = [&](const Extent &from, const Extent &to) {
    bool hasOwnSize = !to.withFactor(1).divide(from.withFactor(1));
    return hasOwnSize && (!from.withFactor(1).divide(to.withFactor(1)) ||
                          Extent(to.getFactor()).divide(from.getFactor()));
  };
  isHopeless |= !canReach(lhs, rhs) && !canReach(rhs, lhs);
  blame(lhs);
  blame(rhs);
  return false;
}

LogicalResult ShapeChecker::equal(const Extent &actual, const Extent &wanted,
                                  const Twine &what) {
  if (same(actual, wanted))
    return success();
  return expected(what) << "be " << wanted.str() << ", but got "
                        << actual.str();
}

LogicalResult ShapeChecker::equal(ArrayRef<Extent> actual,
                                  ArrayRef<Extent> wanted, const Twine &what) {
  bool isEqual = actual.size() == wanted.size();
  isHopeless |= !isEqual;
  for (auto [lhs, rhs] : llvm::zip(actual, wanted))
    isEqual &= same(lhs, rhs);
  if (isEqual)
    return success();
  return expected(what) << "have shape " << toString(wanted) << ", but got "
                        << toString(actual);
}

LogicalResult ShapeChecker::constant(const Extent &actual, const Twine &what) {
  if (actual.isConstant())
    return success();
  blame(actual);
  return expected(what) << "be a constant, but got " << actual.str();
}

LogicalResult ShapeChecker::rankAtLeast(ArrayRef<Extent> shape, size_t rank,
                                        const Twine &what) {
  if (shape.size() >= rank)
    return success();
  return expected(what) << "have rank " << rank << " or more, but got rank "
                        << shape.size();
}

LogicalResult ShapeChecker::axis(int64_t axis, ArrayRef<Extent> shape) {
  int64_t rank = llvm::size(shape);
  if (failed(rankAtLeast(shape, 1, "the input")))
    return failure();
  if (axis >= -rank && axis < rank)
    return success();
  return expected("the axis")
         << "be in [" << -rank << ", " << rank - 1 << "], but got " << axis;
}

std::optional<Shape> vitattn::broadcastShapes(ArrayRef<Extent> lhs,
                                              ArrayRef<Extent> rhs,
                                              ShapeChecker::Unifier same) {
  Shape result(lhs);
  if (rhs.size() > result.size())
    result.insert(result.begin(), rhs.size() - result.size(), 1);
  for (auto [into, size] :
       llvm::zip(llvm::reverse(result), llvm::reverse(rhs))) {
    if (into == 1)
      into = size;
    else if (size != 1 && !same(size, into))
      return std::nullopt;
  }
  return result;
}

LogicalResult ShapeChecker::broadcast(Shape &shape, ArrayRef<Extent> other,
                                      const Twine &what) {
  std::optional<Shape> result =
      broadcastShapes(shape, other, std::bind_front(&ShapeChecker::same, this));
  if (!result)
    return expected(what) << "broadcast with " << toString(shape)
                          << ", but got " << toString(other);
  shape = *result;
  return success();
}

LogicalResult ShapeChecker::broadcastTo(ValueRange tensors,
                                        ArrayRef<Extent> shape,
                                        const Twine &what) {
  for (Value tensor : tensors) {
    Shape actual = getShape(tensor);
    bool fits = actual.size() <= shape.size();
    for (auto [size, wanted] :
         llvm::zip(llvm::reverse(actual), llvm::reverse(shape)))
      fits = fits && (size == 1 || same(size, wanted));
    if (!fits)
      return expected(what) << "broadcast to " << toString(shape)
                            << ", but got " << toString(actual);
  }
  return success();
}

LogicalResult
vitattn::inferResultType(std::optional<Location> loc, ValueRange operands,
                         SmallVectorImpl<Type> &types,
                         function_ref<FailureOr<Shape>(ShapeChecker &)> rule) {
  if (operands.empty() ||
      !llvm::all_of(operands.getTypes(), llvm::IsaPred<RankedTensorType>))
    return emitOptionalError(loc, "expected ranked tensors as operands");
  ShapeChecker check(
      [&] { return loc ? emitError(*loc) : InFlightDiagnostic(); });
  FailureOr<Shape> shape = rule(check);
  if (succeeded(shape))
    types.push_back(
        getTensorType(*shape, getElementTypeOrSelf(operands.front())));
  return shape;
}

LogicalResult
vitattn::verifyTensorType(Type type,
                          function_ref<InFlightDiagnostic()> emitError) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !isElementType(tensor.getElementType()))
    return emitError()
           << "expected a ranked tensor of f32, f16, bf16, i1, i32 or "
           << "i64, but got " << type;
  if (tensor.getRank() > kMaxRank)
    return emitError() << "expected a rank of at most " << kMaxRank
                       << ", but got " << tensor.getRank();
  if (tensor.getEncoding() &&
      !isa<ExtentsAttr, PackedAttr>(tensor.getEncoding()))
    return emitError() << "expected no tensor encoding other than "
                       << "#vitattn.extents, but got " << tensor.getEncoding();
  int64_t count = getElementCount(getShape(type)).getFactor();
  if (count < 1 || count > kMaxElementCount)
    return emitError() << "expected a tensor of 1 to 2^40 elements, but got "
                       << type;
  return success();
}

LogicalResult vitattn::reportUnknownAttribute(InFlightDiagnostic error,
                                              StringRef name,
                                              ArrayRef<StringRef> known) {
  auto written = llvm::filter_to_vector(
      known, [](StringRef own) { return own != "operandSegmentSizes"; });
  error << "has no attribute '" << name << "'; ";
  if (written.empty())
    return error << "it takes none, so write that step as an op of its own";
  return error << "it takes only '" << llvm::join(written, "', '") << "'";
}

LogicalResult vitattn::verifyAttributeNames(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return reportUnknownAttribute(
          op->emitOpError(), attribute.getName(),
          llvm::to_vector_of<StringRef>(op->getName().getAttributeNames()));
  return success();
}

LogicalResult vitattn::verifyGraphOp(Operation *op) {
  if (failed(verifyAttributeNames(op)))
    return failure();
  auto emitError = [&] { return op->emitOpError(); };
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    if (failed(verifyTensorType(value.getType(), emitError)))
      return failure();
    auto linear = dyn_cast<LinearOp>(op);
    bool mayBePacked = (linear && value == linear.getWeight()) ||
                       (isa<PackOp>(op) && value.getDefiningOp() == op);
    if (getPanelWidth(value) && !(mayBePacked && value.getDefiningOp<PackOp>()))
      return emitError() << "expected packed weights only between "
                         << "'vitattn.pack' and 'vitattn.linear', but got "
                         << value.getType();
  }

  ShapeChecker check(op);
  FailureOr<Shapes> shapes = cast<GraphOpInterface>(op).inferShapes(check);
  if (failed(shapes))
    return failure();
  for (auto [result, shape] : llvm::zip_equal(op->getResults(), *shapes)) {
    std::string name = "the result";
    if (op->getNumResults() > 1)
      name = "result #" + std::to_string(result.getResultNumber());
    if (failed(check.equal(getShape(result), shape, name)))
      return failure();
  }
  return success();
}
