//===- MovementOps.cpp - Ops that only rearrange elements -----------------===//

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <ranges>

using namespace mlir;
using namespace mlir::vitattn;

int64_t vitattn::normalizeAxis(int64_t axis, Value tensor) {
  return axis < 0 ? axis + cast<ShapedType>(tensor.getType()).getRank() : axis;
}

std::optional<Layout> vitattn::getViewLayout(Value tensor) {
  if (auto view = tensor.getDefiningOp<ViewOpInterface>())
    return view.getResultLayout(cast<OpResult>(tensor).getResultNumber());
  return std::nullopt;
}

Value vitattn::getViewRoot(Value tensor) {
  while (auto view = tensor.getDefiningOp<ViewOpInterface>())
    tensor = view->getOperand(0);
  return tensor;
}

std::optional<Layout> vitattn::getLayoutInRoot(Value tensor) {
  std::optional<Layout> layout = Layout::getDense(getShape(tensor));
  while (std::optional<Layout> view = getViewLayout(tensor)) {
    layout = layout ? layout->compose(*view) : std::nullopt;
    tensor = tensor.getDefiningOp()->getOperand(0);
  }
  return layout;
}

/// Anything nested deeper is left to run time, which bounds the recursion.
static constexpr int kMaxWeightDepth = 12;

bool vitattn::isWeight(Value tensor) {
  // By levels, since the paths through shared operands multiply.
  using Level = llvm::SmallPtrSet<Value, 4>;
  Level level{tensor};
  for (int depth = 0; !level.empty(); ++depth) {
    for (Value value : std::exchange(level, Level())) {
      Operation *op = value.getDefiningOp();
      if (isa_and_present<arith::ConstantOp, PackOp>(op))
        continue;
      if (depth == kMaxWeightDepth ||
          !isa_and_present<ViewOpInterface, ConcatOp, ScaleOp, RescaleOp>(op) ||
          !cast<ShapedType>(value.getType()).hasStaticShape())
        return false;
      level.insert_range(op->getOperands());
    }
  }
  return true;
}

static bool isSplat(Value weight) {
  SplatElementsAttr splat;
  return matchPattern(weight, m_Constant(&splat));
}

Layout vitattn::getStoredLayout(Value weight) {
  Shape shape = getShape(weight);
  return isSplat(weight) ? Layout().broadcast(shape) : Layout::getDense(shape);
}

int64_t vitattn::getStoredBytes(Value weight) {
  Shape shape = getShape(weight);
  if (int64_t width = getPanelWidth(weight))
    shape.back() = int64_t(llvm::alignTo(shape.back().getFactor(), width));
  int64_t count = isSplat(weight) ? 1 : getElementCount(shape).getFactor();
  return count * getElementBytes(getElementTypeOrSelf(weight));
}

std::optional<ArrayRef<char>> vitattn::getRawData(Value constant) {
  Attribute value = constant.getDefiningOp<arith::ConstantOp>().getValue();
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return resource.getData();
  auto dense = cast<DenseElementsAttr>(value);
  if (dense.getElementType().isInteger(1))
    return std::nullopt;
  return dense.getRawData();
}

static Layout getDenseInput(Operation *op) {
  return Layout::getDense(getShape(op->getOperand(0)));
}

/// Folds an op that, when it keeps the type, keeps everything. With a plain `?`
/// equal types may still hide different shapes.
static OpFoldResult foldIfTypeIsKept(Operation *op) {
  Value input = op->getOperand(0);
  if (input.getType() != op->getResult(0).getType() ||
      getElementCount(getShape(input)).isUnnamed())
    return {};
  return input;
}

/// Returns `input` with the size that the result's type has along `axis`.
static FailureOr<Shape> inferPart(ShapeChecker &check, Shape input,
                                  Value result, int64_t axis) {
  Shape declared = getShape(result);
  if (failed(check.equal(llvm::size(declared), llvm::size(input),
                         "the rank of the result")) ||
      failed(check.constant(declared[axis], "the result's size on the axis")))
    return failure();
  input[axis] = declared[axis];
  return input;
}

//===----------------------------------------------------------------------===//
// ReshapeOp
//===----------------------------------------------------------------------===//

/// Names the `?`s of a reshape's result. A single one takes what the other
/// dimensions leave; several take the input's run-time extents in order.
static LogicalResult nameReshaped(Shape &result, ArrayRef<Extent> input) {
  auto isDynamic = [](const Extent &extent) { return !extent.isConstant(); };
  auto unknown = llvm::make_filter_range(result, isDynamic);
  Shape known = llvm::filter_to_vector<4>(input, isDynamic);
  if (llvm::hasSingleElement(unknown)) {
    std::optional<Extent> rest =
        getElementCount(input).divide(getElementCount(result).getFactor());
    if (!rest || rest->isConstant())
      return failure();
    known = {*rest};
  }
  if (llvm::range_size(unknown) != known.size())
    return failure();
  llvm::copy(known, unknown.begin());
  return success(getElementCount(result) == getElementCount(input));
}

FailureOr<Shapes> ReshapeOp::inferShapes(ShapeChecker &check) {
  Shape input = getShape(getInput()), result = getShape(getResult());
  if (getElementCount(input).isUnnamed())
    return Shapes{result};
  if (getElementCount(result).isUnnamed() &&
      failed(nameReshaped(result, input)))
    return emitOpError() << "cannot tell what each '?' is when reshaping "
                         << toString(input) << " to " << getType()
                         << "; name them with #vitattn.extents";
  if (failed(check.equal(getElementCount(result), getElementCount(input),
                         "the result's element count")))
    return failure();
  return Shapes{result};
}

Layout ReshapeOp::getResultLayout(unsigned) {
  return Layout::getDense(getShape(getResult()));
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<ReshapeOp>();
  if (!inner || getElementCount(getShape(getResult())).isUnnamed())
    return foldIfTypeIsKept(*this);
  getInputMutable().assign(inner.getInput());
  return getResult();
}

//===----------------------------------------------------------------------===//
// TransposeOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> TransposeOp::inferShape(Adaptor op, ShapeChecker &check) {
  Shape input = getShape(op.getInput());
  if (!std::ranges::is_permutation(op.getPerm(),
                                   std::views::iota(0, int(input.size()))))
    return check.expected("'perm'")
           << "list each of the input's " << input.size()
           << " axes once, but got [" << op.getPerm() << "]";
  return Shape(applyPermutation(ArrayRef(input), op.getPerm()));
}

Layout TransposeOp::getResultLayout(unsigned) {
  return getDenseInput(*this).transpose(getPerm());
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (isIdentityPermutation(getPerm()))
    return getInput();
  auto inner = getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return {};
  getInputMutable().assign(inner.getInput());
  setPerm(applyPermutation(inner.getPerm(), getPerm()));
  return getResult();
}

//===----------------------------------------------------------------------===//
// SplitOp
//===----------------------------------------------------------------------===//

FailureOr<Shapes> SplitOp::inferShapes(ShapeChecker &check) {
  Shape input = getShape(getInput());
  if (failed(check.axis(getAxis(), input)))
    return failure();
  int64_t axis = normalizeAxis(getAxis(), getInput()), total = 0;
  Shapes shapes;
  for (Value part : getParts()) {
    FailureOr<Shape> shape = inferPart(check, input, part, axis);
    if (failed(shape))
      return failure();
    total += (*shape)[axis].getFactor();
    shapes.push_back(*shape);
  }
  if (failed(check.constant(input[axis], "the input's size on the axis")) ||
      failed(check.equal(total, input[axis], "the sum of the parts' sizes")))
    return failure();
  return shapes;
}

Layout SplitOp::getResultLayout(unsigned index) {
  int64_t axis = normalizeAxis(getAxis(), getInput()), start = 0;
  for (Type earlier : getParts().take_front(index).getTypes())
    start += cast<ShapedType>(earlier).getDimSize(axis);
  return getDenseInput(*this).slice(axis, start,
                                    getShape(getResult(index))[axis]);
}

//===----------------------------------------------------------------------===//
// SliceOp
//===----------------------------------------------------------------------===//

FailureOr<Shapes> SliceOp::inferShapes(ShapeChecker &check) {
  Shape input = getShape(getInput());
  if (failed(check.axis(getAxis(), input)))
    return failure();
  int64_t axis = normalizeAxis(getAxis(), getInput());
  FailureOr<Shape> shape = inferPart(check, input, getResult(), axis);
  if (failed(shape))
    return failure();
  Extent size = (*shape)[axis];
  if (!Layout(Dimension(size, getStep()), Extent(getStart()))
           .fitsIn(input[axis])) {
    check.blame(input[axis]);
    return check.expected("the slice")
           << "stay below " << input[axis].str() << ", but it takes "
           << size.str() << " indices from " << getStart() << " in steps of "
           << getStep();
  }
  return Shapes{*shape};
}

Layout SliceOp::getResultLayout(unsigned) {
  int64_t axis = normalizeAxis(getAxis(), getInput());
  return getDenseInput(*this).slice(axis, getStart(),
                                    getShape(getResult())[axis], getStep());
}

OpFoldResult SliceOp::fold(FoldAdaptor) { return foldIfTypeIsKept(*this); }

//===----------------------------------------------------------------------===//
// BroadcastOp
//===----------------------------------------------------------------------===//

FailureOr<Shapes> BroadcastOp::inferShapes(ShapeChecker &check) {
  Shape input = getShape(getInput()), result = getShape(getResult());
  for (auto [into, size] :
       llvm::zip(llvm::reverse(result), llvm::reverse(input)))
    if (into.isUnnamed() && !size.isConstant())
      into = size;
  if (failed(check.broadcastTo(getInput(), result, "the input")))
    return failure();
  return Shapes{result};
}

Layout BroadcastOp::getResultLayout(unsigned) {
  return getDenseInput(*this).broadcast(getShape(getResult()));
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldIfTypeIsKept(*this); }

//===----------------------------------------------------------------------===//
// ViewOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> ViewOp::inferShape(Adaptor op, ShapeChecker &check) {
  Extent count = getElementCount(getShape(op.getInput()));
  if (!op.getLayout().fitsIn(count))
    return check.expected("the layout")
           << "stay within the input's " << count.str() << " elements, but got "
           << op.getLayoutAttr();
  return op.getLayout().getShape();
}

Layout ViewOp::getResultLayout(unsigned) { return getLayout(); }

OpFoldResult ViewOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<ViewOp>()) {
    std::optional<Layout> composed = getLayout().compose(inner.getLayout());
    if (composed &&
        composed->fitsIn(getElementCount(getShape(inner.getInput())))) {
      getInputMutable().assign(inner.getInput());
      setLayoutAttr(LayoutAttr::get(getContext(), *composed));
      return getResult();
    }
  }
  return getLayout().isDense() ? foldIfTypeIsKept(*this) : OpFoldResult();
}

//===----------------------------------------------------------------------===//
// ConcatOp
//===----------------------------------------------------------------------===//

FailureOr<Shape> ConcatOp::inferShape(Adaptor op, ShapeChecker &check) {
  Shape shape = getShape(op.getInputs().front());
  if (failed(check.axis(op.getAxis(), shape)))
    return failure();
  int64_t axis = normalizeAxis(op.getAxis(), op.getInputs().front()), total = 0;
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    Shape actual = getShape(input);
    if (actual.size() == shape.size())
      shape[axis] = actual[axis];
    if (failed(check.equal(actual, shape, "input #" + Twine(index))) ||
        failed(check.constant(shape[axis], "each input's size on the axis")))
      return failure();
    total += shape[axis].getFactor();
  }
  shape[axis] = total;
  return shape;
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getInputs().size() == 1 ? getInputs().front() : Value();
}

//===----------------------------------------------------------------------===//
// PackOp
//===----------------------------------------------------------------------===//

FailureOr<Shapes> PackOp::inferShapes(ShapeChecker &check) {
  if (!getPanelWidth(getResult()))
    return check.expected("the result")
           << "have a #vitattn.packed encoding, but got " << getType();
  if (!isWeight(getInput()))
    return check.expected("the input") << "be computed from constants alone";
  Shape shape = getShape(getInput());
  if (failed(check.equal(llvm::size(shape), 2, "the rank of the input")))
    return failure();
  return Shapes{shape};
}
