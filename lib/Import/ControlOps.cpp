//===- ControlOps.cpp - Branches, loops and sequences ---------------------===//
//
// Conditions and trip counts must be constants. The branch that is taken is
// imported in place, and a loop is unrolled.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Concatenates `items` along `axis`, which is first inserted if `isNew`.
static Item join(Node &n, ArrayRef<Item> items, int64_t axis, bool isNew) {
  SmallVector<Value> parts;
  if (!n.canFold(llvm::size(items), Budget::kOpSteps / 2))
    return {};
  for (const Item &item : items) {
    if (item.isEmpty() && !isNew)
      continue;
    Shape shape = item.getShape();
    if (isNew)
      shape.insert(shape.begin() +
                       n.normalize(axis, llvm::size(shape) + 1).value_or(0),
                   1);
    parts.push_back(n.b.reshape(item.value, shape));
  }
  if (parts.empty() || llvm::is_contained(parts, Value())) {
    n.fail("there are no elements to join");
    return {};
  }
  return {n.b.concat(parts, axis), items.front().isInteger};
}

static void importIf(Node &n) {
  std::optional<double> condition = n.getScalar(0);
  if (!condition)
    return;
  StringRef branch = *condition != 0 ? "then_branch" : "else_branch";
  if (auto outputs = n.importer.importNested(n, branch, {}))
    n.outputs = *outputs;
}

static void importLoop(Node &n) {
  double trips = n.has(0) ? n.getScalar(0).value_or(0) : kInfinity;

  // The iteration number, the condition, and the carried values.
  SmallVector<Item, 0> state{
      {}, {n.has(1) ? n[1] : n.b.constant(1.0, /*isBoolean=*/true)}};
  for (size_t index = 2; index < n.size(); ++index)
    state.push_back(n.getItem(index));
  std::vector<std::vector<Item>> scans;
  for (int64_t trip = 0; double(trip) < trips && !n.hasFailed(); ++trip) {
    std::optional<double> goesOn = n.has(1) ? n.b.getSplat(state[1].value) : 1;
    if (!goesOn)
      return n.failNotFixed("the loop's condition", state[1].value);
    if (*goesOn == 0)
      break;
    state[0] = {n.b.constant(double(trip)), /*isInteger=*/true};
    auto outputs = n.importer.importNested(n, "body", state);
    if (!outputs)
      return;
    if (outputs->size() + 1 < state.size())
      return n.fail("the body has too few outputs");
    llvm::copy(ArrayRef(*outputs).take_front(state.size() - 1),
               state.begin() + 1);
    scans.resize(outputs->size() + 1 - state.size());
    for (auto [scan, item] :
         llvm::zip(scans, llvm::drop_begin(*outputs, state.size() - 1)))
      scan.push_back(item);
  }
  llvm::append_range(n.outputs, llvm::drop_begin(state, 2));
  if (scans.empty() && n.proto.output_size() > llvm::size(n.outputs))
    n.fail("the loop has no trips, so there is nothing to stack");
  for (const std::vector<Item> &scan : scans)
    n.give(join(n, scan, 0, /*isNew=*/true));
}

/// Returns a position in a sequence, which must be below `count`.
static std::optional<int64_t> getPosition(Node &n, size_t input,
                                          int64_t count) {
  int64_t position = FoldingBuilder::toInteger(n.getScalar(input).value_or(0));
  if (position < 0)
    position += llvm::size(n.getItem(0).sequence);
  if (position < 0 || position >= count)
    n.fail("the position is out of range");
  return n.hasFailed() ? std::nullopt : std::optional(position);
}

/// Returns an input that goes into a sequence.
static Item getMember(Node &n, size_t index) {
  if (!n.getItem(index).isSequence())
    return n.getItem(index);
  n.fail("a sequence can hold only tensors");
  return {};
}

static void importSequenceInsert(Node &n) {
  Item list = n.getItem(0);
  int64_t size = llvm::size(list.sequence);
  if (auto position = n.has(2) ? getPosition(n, 2, size + 1) : size)
    list.sequence.insert(list.sequence.begin() + *position, getMember(n, 1));
  n.give(list);
}

static void importSplitToSequence(Node &n) {
  std::optional<int64_t> axis = n.normalize(n.getInt("axis", 0), n.getRank(0));
  auto sizes = n.has(1) ? n.getIntegers(1) : SmallVector<int64_t>{1};
  std::optional<int64_t> total = axis ? n.getFixed(n.getShape(0)[*axis]) : 0;
  if (n.hasFailed() || sizes->empty())
    return n.fail("the parts' sizes are missing");
  bool repeats = !n.has(1) || n.getRank(1) == 0,
       dropsAxis = !n.has(1) && !n.getInt("keepdims", 1);
  if (!n.canFold(repeats ? *total / std::max<int64_t>(sizes->front(), 1)
                         : llvm::size(*sizes),
                 Budget::kOpSteps))
    return;
  Item list;
  for (int64_t start = 0; start < *total && !n.hasFailed();) {
    size_t index = repeats ? 0 : list.sequence.size();
    int64_t size =
        index < sizes->size() ? std::min((*sizes)[index], *total - start) : 0;
    if (size < 1 || (!repeats && size != (*sizes)[index]))
      return n.fail("the parts' sizes do not add up to " + Twine(*total));
    Shape shape = n.getShape(0);
    shape[*axis] = size;
    if (dropsAxis)
      shape.erase(&shape[*axis]);
    list.sequence.push_back(
        {n.b.reshape(n.b.slice(n[0], *axis, start, size), shape),
         n.getItem(0).isInteger});
    start += size;
  }
  n.give(list);
}

void importer::addControlOps(Handlers &ops) {
  ops["If"] = importIf;
  ops["Loop"] = importLoop;
  ops["SequenceEmpty"] = [](Node &n) { n.give(Item()); };
  ops["SequenceInsert"] = importSequenceInsert;
  ops["SplitToSequence"] = importSplitToSequence;
  ops["SequenceConstruct"] = [](Node &n) {
    Item list;
    for (size_t index : llvm::seq(n.size()))
      list.sequence.push_back(getMember(n, index));
    n.give(list);
  };
  ops["SequenceAt"] = [](Node &n) {
    const std::vector<Item> &list = n.getItem(0).sequence;
    if (auto position = getPosition(n, 1, llvm::size(list)))
      n.give(list[*position]);
  };
  ops["ConcatFromSequence"] = [](Node &n) {
    n.give(join(n, n.getItem(0).sequence, n.getInt("axis", 0),
                n.getInt("new_axis", 0)));
  };
}
