//===- SelectionOps.cpp - Slices, gathers and padding ---------------------===//
//
// Indices are known at compile time, so a selection is a few strided slices,
// and padding is a concatenation.
//
//===----------------------------------------------------------------------===//

#include "Progression.h"
#include "Scalar.h"
#include "Selection.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Each run of a gather is a kernel of its own.
static constexpr size_t kMaxRuns = 256;

static Value gatherConstant(Node &n, Value tensor, int64_t axis,
                            ArrayRef<int64_t> indices) {
  auto shape = llvm::to_vector(cast<ShapedType>(tensor.getType()).getShape());
  int64_t size = std::exchange(shape[axis], llvm::size(indices));
  const Tensor *source = n.b.evaluate(tensor);
  if (!n.canFold(shape))
    return nullptr;
  int64_t inner = llvm::product_of(ArrayRef(shape).drop_front(axis + 1));
  Tensor result(shape);
  auto next = result.values.begin();
  for (int64_t first = 0; next != result.values.end(); first += size)
    for (int64_t index : indices)
      next = std::copy_n(&source->values[(first + index) * inner], inner, next);
  return n.b.constant(std::move(result), isBoolean(tensor));
}

Value importer::takeIndices(Node &n, Value tensor, int64_t axis,
                            ArrayRef<int64_t> given) {
  if (!tensor)
    return nullptr;
  Extent size = getShape(tensor)[axis];
  SmallVector<int64_t> indices(given);
  for (int64_t &index : indices) {
    int64_t original = index;
    if (index < 0)
      index += n.getFixed(size).value_or(0);
    if ((index < 0 || index >= size.getFactor()) && n.getFixed(size))
      n.fail("index " + Twine(original) + " is out of range for size " +
             size.str());
  }
  if (indices.empty())
    n.fail("no index is selected");
  if (n.hasFailed())
    return nullptr;

  // Cut the indices into runs that rise evenly.
  struct Run {
    int64_t start, count, step;
  };
  SmallVector<Run> runs;
  for (ArrayRef<int64_t> rest = indices;
       !rest.empty() && runs.size() <= kMaxRuns;) {
    Run run{rest[0], 1,
            rest.size() > 1 ? std::max<int64_t>(rest[1] - rest[0], 1) : 1};
    while (run.count < llvm::size(rest) &&
           rest[run.count] == run.start + run.count * run.step)
      ++run.count;
    runs.push_back(run);
    rest = rest.drop_front(run.count);
  }
  if (runs.size() > 1 && n.b.isConstant(tensor) && !n.b.holdsSizes(tensor))
    return gatherConstant(n, tensor, axis, indices);
  if (runs.size() > kMaxRuns) {
    n.fail("the indices form more than " + Twine(kMaxRuns) +
           " evenly spaced runs");
    return nullptr;
  }
  auto parts = llvm::map_to_vector(runs, [&](const Run &run) {
    return n.b.slice(tensor, axis, run.start, run.count, run.step);
  });
  return parts.size() == 1 ? parts[0] : n.b.concat(parts, axis);
}

Value importer::pad(Node &n, Value tensor, int64_t axis, int64_t before,
                    int64_t after, Value filler) {
  if (!tensor || (before == 0 && after == 0))
    return tensor;
  SmallVector<Value> parts;
  auto addFiller = [&](int64_t count) {
    Shape shape = getShape(tensor);
    shape[axis] = count;
    if (count > 0)
      parts.push_back(n.b.broadcast(filler, shape));
  };
  addFiller(before);
  parts.push_back(tensor);
  addFiller(after);
  return n.b.concat(parts, axis);
}

/// Returns `data` with `block` at `corner`, given that they are alike before
/// `axis`.
static Value place(Node &n, Value data, Value block, ArrayRef<int64_t> corner,
                   size_t axis) {
  if (!data || axis == corner.size())
    return block;
  Extent whole = getShape(data)[axis], part = getShape(block)[axis];
  if (part == whole && corner[axis] == 0)
    return place(n, data, block, corner, axis + 1);
  int64_t start = corner[axis], end = start + n.getFixed(part).value_or(1),
          size = n.getFixed(whole).value_or(end);
  auto slice = [&](int64_t from, int64_t to) {
    return n.b.slice(data, int64_t(axis), from, to - from);
  };
  SmallVector<Value> parts;
  if (start > 0)
    parts.push_back(slice(0, start));
  parts.push_back(place(n, slice(start, end), block, corner, axis + 1));
  if (end < size)
    parts.push_back(slice(end, size));
  return n.b.concat(parts, int64_t(axis));
}

Value importer::replaceBlock(Node &n) {
  Shape block = n.getShape(1), whole = n.getShape(0);
  size_t axisCount = block.empty() ? 0 : block.size() - 1;
  bool isBlock = axisCount > 0 && axisCount <= whole.size() &&
                 block.pop_back_val() == int64_t(axisCount);

  // Each coordinate must count along its own axis, and stay put along others.
  SmallVector<int64_t> corner;
  auto joined = n[1].getDefiningOp<ConcatOp>();
  bool hasColumns = joined && joined->getNumOperands() == axisCount &&
                    normalizeAxis(joined.getAxis(), n[1]) == int64_t(axisCount);
  for (size_t axis = 0; isBlock && axis < axisCount; ++axis) {
    std::optional<Progression> coordinate = findProgression(
        n.b, hasColumns ? joined->getOperand(axis)
                        : n.b.slice(n[1], -1, int64_t(axis), 1));
    SmallVector<int64_t> strides(axisCount + 1);
    strides[axis] = block[axis] != 1;
    isBlock = coordinate && coordinate->strides == strides;
    corner.push_back(coordinate ? coordinate->first : 0);
  }
  if (isBlock)
    llvm::append_range(block, llvm::drop_begin(whole, axisCount));
  if (isBlock && block == n.getShape(2))
    return place(n, n[0], n[2], corner, 0);
  if (n.b.findSources(n[1]).input)
    n.failNotFixed("input 1", n[1]);
  n.fail("on run-time data, the indices must list one block in order, as an "
         "assignment to a slice does");
  return nullptr;
}

/// Gathers by indices that a range over a run-time size went into.
static Value gatherEvenly(Node &n, int64_t axis, const Progression &indices) {
  Layout dense = Layout::getDense(n.getShape(0)),
         taken = indices.getLayout(n.getShape(1));
  if (!taken.fitsIn(n.getShape(0)[axis])) {
    Shape sizes = n.getShape(1);
    sizes.push_back(n.getShape(0)[axis]);
    n.failNotFixed("the indices' range", sizes);
    return nullptr;
  }
  Extent inner =
      getElementCount(ArrayRef<Extent>(n.getShape(0)).drop_front(axis + 1));
  SmallVector<Dimension> dimensions(dense.getDimensions().take_front(axis));
  for (auto [size, stride] : llvm::zip_equal(n.getShape(1), indices.strides))
    dimensions.emplace_back(size, inner * stride);
  llvm::append_range(dimensions, dense.getDimensions().drop_front(axis + 1));
  return n.b.view(n[0], Layout(dimensions, inner * indices.first));
}

static void importGather(Node &n) {
  std::optional<int64_t> axis = n.normalize(n.getInt("axis", 0), n.getRank(0));
  if (!axis || !n[0] || !n[1])
    return;
  if (!n.b.isConstant(n[1]))
    if (std::optional<Progression> indices = findProgression(n.b, n[1]))
      return n.give(gatherEvenly(n, *axis, *indices));
  std::optional<SmallVector<int64_t>> indices = n.getIntegers(1);
  if (!indices)
    return;
  Shape shape = n.getShape(0), indexShape = n.getShape(1);
  shape.insert(shape.erase(&shape[*axis]), indexShape.begin(),
               indexShape.end());
  n.give(n.b.reshape(takeIndices(n, n[0], *axis, *indices), shape));
}

/// Slices one axis of `item`, with ONNX's rules for bounds out of range.
static void sliceAxis(Node &n, Item &item, int64_t axis, const Extent &from,
                      const Extent &to, int64_t step) {
  // Exporters write "to the end" with the largest 32-bit or 64-bit integer.
  Shape shape = item.getShape();
  int64_t size = shape[axis].getFactor();
  if (from == 0 && step == 1 &&
      (to == shape[axis] ||
       (to.isConstant() &&
        to.getFactor() >= std::max<int64_t>(INT32_MAX, size))))
    return;
  int64_t start = n.getFixed(from).value_or(0),
          end = n.getFixed(to).value_or(0);
  if (std::min(start, end) < 0 || end > size || start >= size)
    n.getFixed(shape[axis]);
  if (n.hasFailed())
    return;

  int64_t lowest = step > 0 ? 0 : -1, highest = std::max(size + lowest, lowest);
  start = std::clamp(start < 0 ? start + size : start,
                     std::min<int64_t>(0, highest), highest);
  end = std::clamp(end < 0 ? end + size : end, lowest, highest);
  int64_t count =
      std::max<int64_t>(llvm::divideCeilSigned(end - start, step), 0);
  shape[axis] = count;
  if (getElementCount(shape) == 0)
    item = {nullptr, item.isInteger, shape};
  else if (step > 0)
    item.value =
        n.b.slice(item.value, axis, start, count, count > 1 ? step : 1);
  else if (n.canFold(count, /*stepsEach=*/2))
    item.value =
        takeIndices(n, item.value, axis,
                    llvm::map_to_vector(llvm::seq(count), [&](int64_t index) {
                      return start + index * step;
                    }));
}

static void importSlice(Node &n) {
  std::optional<Shape> starts = n.getExtents(1), ends = n.getExtents(2);
  int64_t count = starts ? llvm::size(*starts) : 0;
  auto axes = n.getAxes(3, llvm::to_vector(llvm::seq(count)));
  auto steps = n.getIntegers("steps", 4);
  if (n.hasFailed())
    return;
  if (steps->empty())
    steps->assign(starts->size(), 1);
  if (!llvm::all_equal(
          {starts->size(), ends->size(), axes->size(), steps->size()}) ||
      llvm::is_contained(*steps, 0))
    return n.fail(
        "expected a start, an end and a step other than 0 for each axis");

  Item item = n.getItem(0);
  for (auto [axis, start, end, step] :
       llvm::zip_equal(*axes, *starts, *ends, *steps))
    if (!n.hasFailed())
      sliceAxis(n, item, axis, start, end, step);
  n.give(item);
}

static void importSplit(Node &n) {
  std::optional<int64_t> axis = n.normalize(n.getInt("axis", 0), n.getRank(0));
  std::optional<SmallVector<int64_t>> sizes = n.getIntegers("split", 1);
  std::optional<int64_t> total = axis ? n.getFixed(n.getShape(0)[*axis]) : 0;
  int64_t count = n.proto.output_size(), start = 0;
  if (count == 0 || !n.canFold(count, Budget::kOpSteps / 2))
    return;
  if (n.getInt("num_outputs", count) != count ||
      (!sizes->empty() && llvm::size(*sizes) != count))
    return n.fail("expected one part for each output");
  // Equal parts, except that the last may be smaller.
  for (int64_t left = *total; llvm::size(*sizes) < count;)
    left -= sizes->emplace_back(
        std::min(left, llvm::divideCeilSigned(*total, count)));
  if (llvm::any_of(*sizes,
                   [&](int64_t size) { return size < 0 || size > *total; }) ||
      llvm::sum_of(*sizes) != *total)
    return n.fail("the parts' sizes do not add up to " + Twine(*total));
  for (int64_t size : *sizes) {
    Item part = n.getItem(0);
    sliceAxis(n, part, *axis, start, start + size, 1);
    n.give(part);
    start += size;
  }
}

/// Returns the index that `mode` reads for a position outside [0, size).
static int64_t mapPadded(StringRef mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1)
    return std::clamp<int64_t>(position, 0, size - 1);
  if (mode == "wrap")
    return llvm::mod(position, size);
  int64_t phase = llvm::mod(position, 2 * size - 2);
  return std::min(phase, 2 * size - 2 - phase);
}

static void importPad(Node &n) {
  auto pads = n.getIntegers(1), axes = n.getAxes(3, n.getAllAxes());
  if (n.hasFailed())
    return;

  StringRef mode = n.getChoice("mode", {"constant", "edge", "reflect", "wrap"});
  if (pads->size() != 2 * axes->size())
    return n.fail("expected two pads for each axis");
  Value x = n[0];
  Value filler = n.has(2) && !n.getItem(2).isEmpty()
                     ? n.b.reshape(n[2], {})
                     : n.b.constant(0.0, isBoolean(x));
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    int64_t before = (*pads)[index], after = (*pads)[axes->size() + index];
    if (before == 0 && after == 0)
      continue;
    // Negative pads crop.
    int64_t first = std::max<int64_t>(-before, 0);
    int64_t size = n.getFixed(n.getShape(0)[axis]).value_or(0) - first +
                   std::min<int64_t>(after, 0);
    before += first;
    after = std::max<int64_t>(after, 0);
    if (size < 1)
      return n.fail("nothing is left after cropping");
    x = n.b.slice(x, axis, first, size);
    if (mode == "constant")
      x = pad(n, x, axis, before, after, filler);
    else if (n.canFold(before + size + after, /*stepsEach=*/4))
      x = takeIndices(n, x, axis,
                      llvm::map_to_vector(llvm::seq(-before, size + after),
                                          [&](int64_t position) {
                                            return mapPadded(mode, position,
                                                             size);
                                          }));
  }
  n.give(x);
}

void importer::addSelectionOps(Handlers &ops) {
  ops["Gather"] = importGather;
  ops["Slice"] = importSlice;
  ops["Split"] = importSplit;
  ops["Pad"] = importPad;
}
