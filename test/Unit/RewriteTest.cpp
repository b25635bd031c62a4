//===- RewriteTest.cpp - Rewrites that remove work ------------------------===//

#include "Harness.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static constexpr int64_t kBatch = 2, kTokens = 9, kHeads = 3, kHeadSize = 4;
static constexpr int64_t kWidth = kHeads * kHeadSize;

namespace {
enum class Projections : uint8_t { Separate, Joined, Interleaved };

/// The last block of a classifier, with LayerScale.
struct LastBlock {
  Value project(Value x, int64_t columns) {
    int64_t rows = getShape(x).back().getFactor();
    return m.linear(x, m.weight(random.tensor({rows, columns}, 0.3)),
                    getChannels(columns));
  }
  Value getChannels(int64_t count = kWidth) {
    return m.weight(random.tensor({count}));
  }
  Value applyGain(Value x) { return m.map<arith::MulFOp>(x, getChannels()); }
  Value normalize(Value x) {
    return m.add(applyGain(m.layerNorm(x, 1e-6F)), getChannels());
  }
  /// Lists the batch and the tokens in the model's order, before `rest`.
  Shape getRowShape(ArrayRef<Extent> rest) const {
    Shape shape = areTokensFirst ? Shape{tokens, batch} : Shape{batch, tokens};
    shape.append(rest.begin(), rest.end());
    return shape;
  }

  Value attend(Value x) {
    SmallVector<int64_t> toHeads{0, 2, 1, 3}, fromHeads{0, 2, 1, 3};
    if (areTokensFirst) {
      toHeads = {1, 2, 0, 3};
      fromHeads = {2, 0, 1, 3};
    }
    Value all = project(x, 3 * kWidth);
    SmallVector<Value> parts;
    for (int64_t part : llvm::seq(3)) {
      Value flat =
          projections == Projections::Separate ? project(x, kWidth)
          : projections == Projections::Joined
              ? m.slice(all, -1, part * kWidth, kWidth)
              : m.slice(m.reshape(all, getRowShape({kHeads, 3 * kHeadSize})),
                        -1, part * kHeadSize, kHeadSize);
      parts.push_back(m.transpose(
          m.reshape(flat, getRowShape({kHeads, kHeadSize})), toHeads));
    }
    Value scores = m.matmul(parts[areKeysQueries], parts[1], true);
    weights = m.softmax(changeScores(m.scale(scores, 0.2F)));
    Value heads = m.matmul(isGuarded ? m.guard(weights) : weights, parts[2]);
    return project(
        m.reshape(m.transpose(heads, fromHeads), getRowShape({kWidth})),
        kWidth);
  }

  Value build() {
    Shape shape = getRowShape({kWidth});
    Value x = m.input(random.tensor(m.evaluate(shape)), shape);
    x = m.add(x, applyGain(attend(normalize(x))));
    Value hidden = m.map<math::TanhOp>(project(normalize(x), 2 * kWidth));
    return m.add(x, applyGain(project(hidden, kWidth)));
  }

  Value classify(Value x, int64_t token = 0) {
    return project(m.slice(normalize(x), areTokensFirst ? 0 : 1, token, 1), 5);
  }

  /// Returns how many rows each linear computes once the graph is optimised.
  SmallVector<int64_t> countRows() {
    SmallVector<int64_t> rows;
    m.transform("vitattn-optimize")->walk([&](LinearOp op) {
      rows.push_back(llvm::product_of(
          m.evaluate(ArrayRef<Extent>(getShape(op)).drop_back())));
    });
    llvm::sort(rows);
    return rows;
  }

  Model m;
  Random random{1};
  Extent batch = kBatch, tokens = kTokens;
  Projections projections = Projections::Joined;
  bool areTokensFirst = false, areKeysQueries = false, isGuarded = false;
  std::function<Value(Value)> changeScores = llvm::identity();
  Value weights;
};

class ClassToken
    : public testing::TestWithParam<std::tuple<Projections, bool, bool>> {};
} // namespace

/// This CPU's kernels and one GPU's.
static std::vector<Mode> getQuickModes() {
  return {getCPUModes().front(), getGPUModes().front()};
}

TEST_P(ClassToken, OnlyKeysAndValuesKeepAllRows) {
  LastBlock block;
  bool hasRunTimeSizes = false;
  std::tie(block.projections, block.areTokensFirst, hasRunTimeSizes) =
      GetParam();
  if (hasRunTimeSizes) {
    block.batch = block.m.size("batch", kBatch);
    block.tokens = block.m.size("tokens", kTokens);
  }
  block.changeScores = [&](Value scores) {
    return block.m.add(
        scores, block.m.input(block.random.tensor({kHeads, kTokens, kTokens}),
                              {kHeads, block.tokens, block.tokens}));
  };
  block.m.check(block.classify(block.build(), hasRunTimeSizes ? 0 : 5),
                getQuickModes());
  // The queries, the output, both halves of the MLP, and the head.
  SmallVector<int64_t> expected(5, kBatch);
  expected.push_back(kBatch * kTokens);
  EXPECT_EQ(block.countRows(), expected);
  block.m.transform("vitattn-optimize")->walk([](Operation *op) {
    EXPECT_FALSE(isa<arith::MulFOp>(op)) << "a gain is left";
  });
}

INSTANTIATE_TEST_SUITE_P(
    Forms, ClassToken,
    testing::Combine(testing::Values(Projections::Separate, Projections::Joined,
                                     Projections::Interleaved),
                     testing::Bool(), testing::Bool()));

TEST(Rewrite, ReturnedWeightsKeepAllQueries) {
  LastBlock block;
  Value logits = block.classify(block.build());
  block.m.check({logits, block.weights}, getQuickModes());
  SmallVector<int64_t> expected(4, kBatch);
  expected.push_back(kBatch * kTokens);
  EXPECT_EQ(block.countRows(), expected);
}

TEST(Rewrite, ReturnedTokensKeepAllRows) {
  LastBlock block;
  Value tokens = block.build();
  block.m.check({block.classify(tokens), tokens}, getQuickModes());
  SmallVector<int64_t> expected(5, kBatch * kTokens);
  expected.front() = kBatch;
  EXPECT_EQ(block.countRows(), expected);
}

/// Checks the block's results, and returns how many of its three separate
/// projections keep their bias.
static int64_t countProjectionBiases(LastBlock &block) {
  block.projections = Projections::Separate;
  Value x = block.m.input(block.random.tensor({kBatch, kTokens, kWidth}));
  block.m.check(block.attend(x), getQuickModes());
  int64_t count = 0;
  block.m
      .transform("func.func(vitattn-compose-views,vitattn-fuse-elementwise,"
                 "vitattn-fuse-attention,vitattn-fold-kv-biases)")
      ->walk([&](LinearOp op) {
        count += isa<BlockArgument>(op.getInput()) && op.getBias();
      });
  return count;
}

/// Replaces the scores that `keep` leaves out by `fill`.
static void mask(LastBlock &block, const Tensor &keep, float fill) {
  block.changeScores = [&m = block.m, keep, fill](Value scores) {
    Shape shape(keep.shape.begin(), keep.shape.end());
    return m.map<arith::SelectOp>(m.input(keep, shape, m.getI1Type()), scores,
                                  m.constant({}, fill));
  };
}

TEST(Rewrite, OnlyQueriesNeedABias) {
  LastBlock block;
  mask(block, makeTensor({kTokens}, {1, 0}), -INFINITY);
  EXPECT_EQ(countProjectionBiases(block), 1);
}

TEST(Rewrite, FiniteFillKeepsTheKeysBias) {
  LastBlock block;
  mask(block, makeTensor({kTokens}, {1, 0}), -1);
  EXPECT_EQ(countProjectionBiases(block), 2);
}

TEST(Rewrite, SoftCapKeepsTheKeysBias) {
  LastBlock block;
  block.changeScores = [&](Value scores) {
    return block.m.map<math::TanhOp>(scores);
  };
  EXPECT_EQ(countProjectionBiases(block), 2);
}

TEST(Rewrite, KeysAsQueriesKeepTheirBias) {
  LastBlock block;
  block.areKeysQueries = true;
  EXPECT_EQ(countProjectionBiases(block), 1);
}

TEST(Rewrite, RowsOfZerosKeepTheValuesBias) {
  LastBlock block;
  block.isGuarded = true;
  mask(block, makeTensor({kTokens, 1}, {1, 0}), -INFINITY);
  EXPECT_EQ(countProjectionBiases(block), 2);
}

TEST(Rewrite, InfiniteKeyBiasStillGivesNaN) {
  LastBlock block;
  Model &m = block.m;
  Value x = m.input(block.random.tensor({5, 2}));
  Value keys = m.linear(x, m.weight(block.random.tensor({2, 2})),
                        m.weight(makeTensor({2}, {1, kInfinity})));
  m.finish(m.matmul(m.softmax(m.matmul(x, keys, true)), x));
  EXPECT_TRUE(isClose(m.run(getModes().front())[0], makeTensor({5, 2}, NAN)));
}

// Folded, the shift would add minus infinity to plus infinity.
TEST(Rewrite, InfiniteWeightKeepsTheShift) {
  Model m;
  Value norm = m.layerNorm(m.input(makeTensor({1, 2}, {-1, 1})), 0);
  Value shifted = m.add(norm, m.weight(makeTensor({2}, {3, 4})));
  m.finish(m.linear(shifted, m.weight(makeTensor({2, 1}, {kInfinity, 1}))));
  EXPECT_EQ(m.run(getModes().front())[0].values.front(), kInfinity);
}

TEST(Rewrite, GainsThatLeaveTheRangeStay) {
  for (double extreme : {1e-30, 1e30}) {
    Model m;
    Value product = m.linear(m.input(makeTensor({1, 1}, 1 / extreme)),
                             m.weight(makeTensor({1, 2}, extreme)));
    m.check(m.map<arith::MulFOp>(
                product, m.weight(makeTensor({2}, {extreme, 2 * extreme}))),
            getQuickModes());
  }
}

TEST(Rewrite, SmallGainsSurviveF16) {
  LastBlock block;
  Model &m = block.m;
  Value x = m.input(block.random.tensor({kTokens, kWidth}));
  m.check(m.map<arith::MulFOp>(block.project(x, kWidth),
                               m.weight(block.random.tensor({kWidth}, 1e-7))),
          getGPUModes().take_back());
}

TEST(Rewrite, ExtremeScalesStayWithTheirInputs) {
  for (float factor : {0x1p-20F, 0x1p20F}) {
    Model m;
    Random random(1);
    Value x = m.scale(m.input(random.tensor({5, 8}, 1 / factor)), factor);
    m.check(
        {m.linear(x, m.weight(random.tensor({8, 3}))), m.matmul(x, x, true)},
        getGPUModes().take_back());
  }
}

TEST(Rewrite, ZeroMaskDisappears) {
  LastBlock block;
  block.changeScores = [&](Value scores) {
    return block.m.add(scores, block.m.weight(Tensor({kTokens, kTokens})));
  };
  block.m.check(block.build(), getQuickModes());
  int64_t bare = 0;
  block.m.transform("vitattn-optimize")->walk([&](AttentionOp op) {
    bare += op.getScores().empty();
  });
  EXPECT_EQ(bare, 1);
}

TEST(Rewrite, RescaleOfInputsRunsAsAKernel) {
  LastBlock block;
  Model &m = block.m;
  Value x = m.input(block.random.tensor({3, 5}));
  Value factors = m.input(block.random.tensor({3, 1}));
  m.check(RescaleOp::create(m, x.getType(), x, factors).getResult(),
          getQuickModes());
}
