//===- LayoutTest.cpp - The layout algebra against enumeration ------------===//

#include "Harness.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

/// Lists the position of each element when every run-time size is `size`.
static std::vector<int64_t> listPositions(const Layout &layout, int64_t size) {
  std::vector<int64_t> positions{layout.getOffset().estimate(size)};
  for (const Dimension &dimension : layout.getDimensions()) {
    for (const Step &step : dimension.getSteps()) {
      std::vector<int64_t> finer;
      for (int64_t position : positions)
        for (int64_t index : llvm::seq(step.size.estimate(size)))
          finer.push_back(position + index * step.stride.estimate(size));
      positions = finer;
    }
  }
  return positions;
}

/// Deals the prime factors and run-time sizes of `count` into a shape.
static Shape drawShape(Random &random, const Extent &count, Model &model) {
  Shape shape(random.between(1, 4));
  auto deal = [&](const Extent &factor) {
    Extent &extent = shape[random.between(0, llvm::size(shape) - 1)];
    extent = extent * factor;
  };
  for (StringRef name : count.getSymbols())
    deal(model.size(name, 1));
  for (int64_t rest = count.getFactor(), prime = 2; rest > 1; ++prime)
    for (; rest % prime == 0; rest /= prime)
      deal(prime);
  return shape;
}

/// Returns a reshape and transpose of `count` elements, perhaps sliced or
/// broadcast.
static Layout drawView(Random &random, const Extent &count, Model &model) {
  Shape shape = drawShape(random, count, model);
  Layout layout = Layout::getDense(shape);
  int64_t axis = random.between(0, layout.getRank() - 1);
  if (int64_t size = shape[axis].getFactor(); random.between(0, 2) == 0) {
    int64_t start = random.between(0, size - 1), step = random.between(1, 2);
    layout = layout.slice(
        axis, start, random.between(1, (size - start - 1) / step + 1), step);
  } else if (random.between(0, 3) == 0) {
    shape.insert(shape.begin(), 2);
    layout = layout.broadcast(shape);
  }
  return layout.transpose(random.permutation(layout.getRank()));
}

static Extent drawCount(Random &random, Model &model) {
  return random.pick<int64_t>({1, 12, 24, 36, 64, 90}) *
         (random.flip() ? model.size("batch", 1) : 1) *
         (random.flip() ? model.size("tokens", 1) : 1);
}

TEST(Layout, ComposingEqualsIndexingTwice) {
  Model model;
  Random random(1);
  int composed = 0;
  constexpr int kTrials = 20000;
  for (int trial = 0; trial < kTrials; ++trial) {
    Layout inner = drawView(random, drawCount(random, model), model);
    Layout outer = drawView(random, getElementCount(inner.getShape()), model);
    std::optional<Layout> both = outer.compose(inner);
    if (!both)
      continue;
    ++composed;
    ASSERT_EQ(both->getShape(), outer.getShape());
    for (int64_t size : {1, 2, 3}) {
      std::vector<int64_t> first = listPositions(inner, size);
      std::vector<int64_t> expected = listPositions(outer, size);
      for (int64_t &position : expected)
        position = first.at(position);
      ASSERT_EQ(listPositions(*both, size), expected) << "trial " << trial;
    }
  }
  EXPECT_GT(composed, kTrials / 2);
}

TEST(Layout, InvertingGivesEachElementOnePlace) {
  Model model;
  Random random(2);
  int inverted = 0;
  constexpr int kTrials = 5000;
  for (int trial = 0; trial < kTrials; ++trial) {
    Extent count = drawCount(random, model);
    Layout view = drawView(random, count, model);
    ASSERT_TRUE(view.fitsIn(count));
    std::optional<Layout> storage = view.invert(count);
    if (!storage)
      continue;
    ++inverted;
    std::vector<int64_t> places = listPositions(*storage, 3);
    if (view.isPermutationOf(count))
      for (auto [index, position] : llvm::enumerate(listPositions(view, 3)))
        ASSERT_EQ(places[position], int64_t(index));
    llvm::sort(places);
    ASSERT_TRUE(llvm::equal(places, llvm::seq(count.estimate(3))));
  }
  EXPECT_GT(inverted, kTrials / 2);
}

TEST(Extent, SaturatesInsteadOfOverflowing) {
  Extent huge = int64_t(1) << 40;
  EXPECT_GT((huge * huge * huge).getFactor(), huge.getFactor());
  EXPECT_FALSE(Layout(Dimension(huge, huge)).fitsIn(huge));
}
