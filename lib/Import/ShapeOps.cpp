//===- ShapeOps.cpp - Ops that regroup or repeat elements -----------------===//

#include "Node.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Gives the first input with another shape, which may have no elements.
static void giveReshaped(Node &n, ArrayRef<Extent> shape) {
  if (n.getItem(0).isEmpty() && getElementCount(shape) == 0)
    n.give({nullptr, n.getItem(0).isInteger, Shape(shape)});
  else
    n.give(n.b.reshape(n[0], shape));
}

static void importReshape(Node &n) {
  Shape from = n.getShape(0);
  std::optional<Shape> to = n.getExtents(1);
  if (!to)
    return;
  if (!n.getInt("allowzero", 0))
    for (auto [size, old] : llvm::zip(*to, from))
      size = size == 0 ? old : size;
  if (auto *inferred = llvm::find(*to, Extent(-1)); inferred != to->end()) {
    std::optional<Extent> rest =
        getElementCount(from).divide(getElementCount(*to) * -1);
    // Fixed sizes can help unless they cancel out.
    Extent ours = getElementCount(from).withFactor(1),
           theirs = getElementCount(*to).withFactor(1);
    if (!rest)
      return n.fail("cannot reshape " + toString(from) + " to " + toString(*to),
                    (ours == theirs ? Extent() : ours * theirs).getSymbols());
    *inferred = *rest;
  }
  if (n.checkShape(*to))
    giveReshaped(n, *to);
}

static void importFlatten(Node &n) {
  Shape shape = n.getShape(0);
  int64_t axis = n.getInt("axis", 1);
  if (axis != n.getRank(0))
    axis = n.normalize(axis, n.getRank(0)).value_or(0);
  giveReshaped(n, {getElementCount(ArrayRef(shape).take_front(axis)),
                   getElementCount(ArrayRef(shape).drop_front(axis))});
}

static void importSqueeze(Node &n) {
  auto axes = n.getAxes(1);
  if (!axes)
    return;
  Shape kept;
  for (auto [axis, size] : llvm::enumerate(n.getShape(0)))
    if (axes->empty() ? size != 1 : !llvm::is_contained(*axes, axis))
      kept.push_back(size);
  giveReshaped(n, kept);
}

static void importUnsqueeze(Node &n) {
  auto axes = n.getAxes(1, {}, /*areAdded=*/true);
  if (!axes)
    return;
  llvm::sort(*axes);
  Shape shape = n.getShape(0);
  for (int64_t axis : *axes)
    shape.insert(shape.begin() + axis, 1);
  giveReshaped(n, shape);
}

static void importTranspose(Node &n) {
  auto reversed = llvm::to_vector(llvm::reverse(llvm::seq(n.getRank(0))));
  n.give(n.b.transpose(n[0], n.getInts("perm", reversed)));
}

static void importExpand(Node &n) {
  Shape from = n.getShape(0);
  std::optional<Shape> to = n.getExtents(1);
  if (!to || !n.checkShape(*to))
    return;
  if (to->size() < from.size())
    to->insert(to->begin(), from.size() - to->size(), 1);
  for (auto [size, old] : llvm::zip(llvm::reverse(*to), llvm::reverse(from)))
    size = size == 1 ? old : size;
  n.give(n.b.broadcast(n[0], *to));
}

static void importTile(Node &n) {
  std::optional<Shape> repeats = n.getExtents(1);
  if (!repeats || !n.checkShape(*repeats) || !n[0])
    return;
  if (llvm::size(*repeats) != n.getRank(0))
    return n.fail("there must be one count for each axis");
  if (getElementCount(*repeats) == 0)
    return n.fail("the result has no elements");
  SmallVector<Dimension> dimensions;
  Layout dense = Layout::getDense(n.getShape(0));
  for (auto [count, old] : llvm::zip_equal(*repeats, dense.getDimensions()))
    dimensions.emplace_back(count, 0).append(old);
  n.give(n.b.view(n[0], Layout(dimensions)));
}

static void importConcat(Node &n) {
  std::optional<int64_t> axis = n.normalize(n.getInt("axis", 0), n.getRank(0));
  SmallVector<Value> parts;
  for (size_t index : llvm::seq(n.size()))
    if (!n.getItem(index).isEmpty())
      parts.push_back(n[index]);
  if (!axis)
    return;
  if (!parts.empty())
    return n.give(parts.size() == 1 ? parts[0]
                                    : n.b.concat(parts, n.getInt("axis", 0)));

  Item empty = n.getItem(0);
  ExtentSum total;
  for (size_t index : llvm::seq(n.size()))
    if (n.getRank(index) == n.getRank(0))
      total += n.getShape(index)[*axis];
  empty.emptyShape[*axis] = total.estimate(1);
  if (total != ExtentSum(total.estimate(1)))
    n.failNotFixed("the joined size", total.getTerms());
  else if (getElementCount(empty.emptyShape) != 0)
    n.fail("the inputs differ in shape");
  n.give(empty);
}

/// DepthToSpace and its inverse.
static void moveBlocks(Node &n, bool toSpace) {
  Shape shape = n.getShape(0);
  Extent side = n.getInt("blocksize", 0), area = side * side;
  if (shape.size() != 4 || side.getFactor() < 1)
    return n.fail("expected an image of rank 4 and a positive block size");
  auto divide = [](const Extent &size, const Extent &by) {
    return size.divide(by).value_or(size);
  };
  Extent c = toSpace ? divide(shape[1], area) : shape[1];
  Extent h = toSpace ? shape[2] : divide(shape[2], side);
  Extent w = toSpace ? shape[3] : divide(shape[3], side);
  bool isChannelFirst = n.getChoice("mode", {"DCR", "CRD"}) == "CRD";

  using Order = SmallVector<int64_t>;
  Shape split{shape[0], c, h, side, w, side};
  Order order =
      isChannelFirst ? Order{0, 1, 3, 5, 2, 4} : Order{0, 3, 5, 1, 2, 4};
  if (toSpace) {
    split = Shape(applyPermutation(ArrayRef(split), order));
    order = invertPermutationVector(order);
  }
  n.give(n.b.reshape(n.b.transpose(n.b.reshape(n[0], split), order),
                     toSpace ? Shape{shape[0], c, h * side, w * side}
                             : Shape{shape[0], c * area, h, w}));
}

static void giveExtents(Node &n, ArrayRef<Extent> extents,
                        ArrayRef<int64_t> shape) {
  if (extents.empty())
    n.giveIntegers(Tensor(shape));
  else
    n.give({n.createIntegers(shape, extents), /*isInteger=*/true});
}

static void importShape(Node &n) {
  Shape shape = n.getShape(0);
  int64_t rank = n.getRank(0);
  auto getBound = [&](StringRef name, int64_t fallback) {
    int64_t axis = n.getInt(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t start = getBound("start", 0);
  int64_t count = std::max<int64_t>(getBound("end", rank) - start, 0);
  giveExtents(n, ArrayRef(shape).slice(start, count), count);
}

static void importDropout(Node &n) {
  if (n.has(2) && n.b.getSplat(n[2]) != 0)
    return n.fail(
        "the model is in training mode; call eval() before exporting");
  n.give(n.getItem(0));
  if (n.wantsOutput(1))
    n.give(n.b.broadcast(n.b.constant(1.0, /*isBoolean=*/true), n.getShape(0)));
}

void importer::addShapeOps(Handlers &ops) {
  ops["Identity"] = [](Node &n) { n.give(n.getItem(0)); };
  ops["Dropout"] = importDropout;
  ops["Shape"] = importShape;
  ops["Size"] = [](Node &n) {
    giveExtents(n, getElementCount(n.getShape(0)), {});
  };
  ops["Reshape"] = importReshape;
  ops["Flatten"] = importFlatten;
  ops["Squeeze"] = importSqueeze;
  ops["Unsqueeze"] = importUnsqueeze;
  ops["Transpose"] = importTranspose;
  ops["Expand"] = importExpand;
  ops["Tile"] = importTile;
  ops["Concat"] = importConcat;
  ops["DepthToSpace"] = [](Node &n) { moveBlocks(n, /*toSpace=*/true); };
  ops["SpaceToDepth"] = [](Node &n) { moveBlocks(n, /*toSpace=*/false); };
}
