//===- ReferenceTest.cpp - The judges themselves --------------------------===//

#include "Harness.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

TEST(Reference, ComputesALayerWorkedByHand) {
  Model m;
  Value x = m.input(makeTensor({2, 2}, {1, 2, 3, 4}));
  Value y = m.linear(x, m.weight(makeTensor({2, 3}, {1, 0, -1, 2, 1, 0})),
                     m.weight(makeTensor({3}, {10, 20, 30})));
  Tensors results =
      m.finish({y, m.transpose(y, {1, 0}), m.slice(y, 1, 0, 2, 2),
                m.matmul(x, x, /*transposeRhs=*/true), m.concat({x, y}, 1)});
  using Values = std::vector<double>;
  EXPECT_EQ(results[0].values, Values({15, 22, 29, 21, 24, 27}));
  EXPECT_EQ(results[1].values, Values({15, 21, 22, 24, 29, 27}));
  EXPECT_EQ(results[2].values, Values({15, 29, 21, 27}));
  EXPECT_EQ(results[3].values, Values({5, 11, 11, 25}));
  EXPECT_EQ(results[4].values, Values({1, 2, 15, 22, 29, 3, 4, 21, 24, 27}));
}

TEST(Checker, ReportsPlantedFaults) {
  auto getWeights = [](float scale) {
    Model m;
    Value scores = m.input(Random(1).tensor({40, 197}));
    return m.finish(m.softmax(m.scale(scores, scale))).front();
  };
  const Tensor right = getWeights(0.125F);
  EXPECT_TRUE(areWeights(right, right));
  EXPECT_FALSE(areWeights(getWeights(0.1251F), right));

  Tensor droppedTail = right, withNaN = right, reshaped = right;
  droppedTail.values.back() = 0;
  withNaN.values[7] = NAN;
  std::ranges::reverse(reshaped.shape);
  EXPECT_FALSE(isClose(droppedTail, right));
  EXPECT_FALSE(isClose(withNaN, right));
  EXPECT_FALSE(isClose(right, withNaN));
  EXPECT_FALSE(isClose(reshaped, right));

  Tensor masked = makeTensor({1, 2}, {1, 0});
  EXPECT_FALSE(areWeights(makeTensor({1, 2}, {1, 1e-30}), masked));
}
