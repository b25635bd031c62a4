//===- PrecisionTest.cpp - The formats of a CPU ---------------------------===//

#include "Harness.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
class Formats : public testing::TestWithParam<const char *> {
protected:
  SmallVector<Mode, 2> modes = getModesAt(GetParam());
};
} // namespace

static Tensor getRow(const Tensor &matrix, int64_t row) {
  int64_t width = matrix.shape.back();
  Tensor result({width});
  std::copy_n(matrix.values.begin() + row * width, width,
              result.values.begin());
  return result;
}

TEST_P(Formats, IsReallyUsed) {
  Model m;
  Random random(1);
  Value x = m.input(random.tensor({70, 64}, 0.3));
  Tensors expected = m.finish({m.linear(x, m.weight(random.tensor({64, 32}))),
                               m.linear(x, m.input(random.tensor({64, 32}))),
                               m.matmul(m.softmax(m.matmul(x, x, true)), x)});
  for (const Mode &mode : modes) {
    for (auto [actual, wanted] : llvm::zip_equal(m.run(mode), expected)) {
      EXPECT_TRUE(isClose(actual, wanted, mode.getTolerance()));
      EXPECT_FALSE(isClose(actual, wanted));
    }
  }
}

// Equal entries come closest to the bound on an integer sum, and one large
// entry to the bound on an entry.
TEST_P(Formats, NoSumOverflows) {
  for (int64_t depth : {1, 2, 3, 96, 239, 256, 257, 384, 1000}) {
    Model m;
    Tensor x = makeTensor({32, depth}, -1.9),
           w = makeTensor({depth, 32}, {0.7, -0.7});
    x.values[0] = 1e3;
    m.check(
        {m.linear(m.input(x), m.weight(w)), m.linear(m.input(x), m.input(w))},
        modes);
  }
}

// Bytes may have a 16-bit sum for each half of a word. Here one half has all of
// a block's norm, and each pair of weights has one sign.
TEST_P(Formats, NoHalfOfAWordOverflows) {
  for (int64_t depth : {4, 8, 96, 200}) {
    Model m;
    Tensor first = makeTensor({depth}, {1, 1, 0, 0}), x({3, depth}),
           w({depth, 32});
    for (int64_t k : llvm::seq(depth)) {
      double a = first.values[k], b = 1 - a;
      x.values[k] = a;
      x.values[depth + k] = -b;
      x.values[2 * depth + k] = 1;
      for (int64_t n : llvm::seq(32))
        w.values[k * 32 + n] = (n % 2 ? a : b) * (n % 3 ? 1 : -1);
    }
    m.check(m.linear(m.input(x), m.weight(w)), modes);
  }
}

TEST_P(Formats, NaNSpreadsFromEveryPlaceInABlock) {
  constexpr int64_t kDepth = 20;
  Tensor x = Random(1).tensor({kDepth, kDepth});
  for (int64_t row : llvm::seq(kDepth))
    x.values[row * kDepth + row] = NAN;
  Model m;
  m.check(m.linear(m.input(x), m.weight(Random(2).tensor({kDepth, 32}))),
          modes);
}

TEST_P(Formats, ProducersConvertTheirResults) {
  for (int64_t hidden : {33, 200, 1000}) {
    Model m;
    Random random(1);
    Value x = m.input(random.tensor({29, 300}), {m.size("rows", 29), 300});
    x = m.linear(m.layerNorm(x, 1e-6F), m.weight(random.tensor({300, hidden})));
    m.check(m.linear(x, m.weight(random.tensor({hidden, 40}))), modes);
  }
}

// The first weights fill more than half of any L2 cache.
TEST_P(Formats, LongSequencesGoInSlabs) {
  constexpr int64_t kRows = 1031, kDepth = 1100, kHidden = 1000;
  Model m;
  Random random(1);
  Value x = m.linear(m.input(random.tensor({kRows, kDepth})),
                     m.weight(random.tensor({kDepth, kHidden})));
  m.check(m.linear(x, m.weight(random.tensor({kHidden, 32}))), modes);
}

// Under i8, the linear that reads patches takes the same weights in 16 bits.
TEST_P(Formats, TiedWeightsMayHaveTwoFormats) {
  Model m;
  Random random(1);
  Value weight = m.weight(random.tensor({64, 32}));
  Value image = m.input(random.tensor({2, 8, 2, 8}));
  Value patches = m.reshape(m.transpose(image, {0, 2, 1, 3}), {4, 64});
  m.check({m.linear(patches, weight),
           m.linear(m.input(random.tensor({4, 64})), weight)},
          modes);
}

TEST_P(Formats, EachRowKeepsItsOwnAccuracy) {
  constexpr int64_t kDepth = 300;
  const double scales[] = {1, 0, 1e-25, 1e25, 1, 1, 1};
  Tensor x = Random(1).tensor({std::size(scales), kDepth});
  for (auto [index, value] : llvm::enumerate(x.values))
    value = float(value * scales[index / kDepth]);
  x.values[4 * kDepth + 7] = NAN;
  x.values[5 * kDepth + 290] = kInfinity;
  x.values[6 * kDepth + 3] = -kInfinity;
  Model m;
  Tensor weight = makeTensor({kDepth, 32}, {0.5, -0.3, 0.9, -0.7, 0.2});
  Tensor expected = m.finish(m.linear(m.input(x), m.weight(weight)))[0];
  for (const Mode &mode : modes) {
    Tensor y = m.run(mode)[0];
    // In bytes, an infinity may lose its sign.
    bool hasBytes = mode.precision == "i8" || mode.precision == "i7";
    int64_t exactRows = hasBytes ? 5 : y.shape[0];
    for (double value : llvm::drop_begin(y.values, exactRows * y.shape[1]))
      EXPECT_FALSE(std::isfinite(value));
    for (int64_t row : llvm::seq(exactRows))
      EXPECT_TRUE(
          isClose(getRow(y, row), getRow(expected, row), mode.getTolerance()))
          << row;
  }
}

TEST_P(Formats, WeightsThatAreNotFiniteSpoilOnlyTheirColumns) {
  Tensor weight = Random(1).tensor({40, 32});
  weight.values[3] = NAN;
  weight.values[70] = -kInfinity;
  Model m;
  Value x = m.input(makeTensor({32, 40}, {1, -0.5, 0.7}));
  m.check({m.linear(x, m.weight(weight)), m.linear(x, m.input(weight))}, modes);
}

TEST_P(Formats, AnOutlierChannelLeavesTheOthersTheirBound) {
  // The outlier's own weights are 0, so that the result is the others' alone.
  Tensor x = Random(1).tensor({16, 768}, 0.17),
         weight = Random(2).tensor({768, 32});
  for (int64_t row : llvm::seq(16))
    x.values[row * 768 + 5] = 100;
  std::fill_n(weight.values.begin() + 160, 32, 0);
  Model m;
  m.check(m.linear(m.input(x), m.weight(weight)), modes);
}

// Here the outlier has a column to itself, so no balance can tame it.
TEST_P(Formats, ASecondTermKeepsTheOtherColumnsTheirBound) {
  Tensor x = Random(1).tensor({7, 400}), weight = Random(2).tensor({400, 32});
  for (int64_t row : llvm::seq(7))
    x.values[row * 400 + 5] = x.values[row * 400 + 6] = 30 * double(row);
  std::fill_n(weight.values.begin() + 160, 64, 0);
  weight.values[160] = weight.values[192] = 1e-3;
  Model m;
  m.check(m.linear(m.input(x), m.weight(weight)), modes);
}

TEST_P(Formats, LargeWeightsMayMeetSmallInputs) {
  constexpr int64_t kDepth = 768, kWidth = 64;
  Tensor x = Random(1).tensor({32, kDepth}),
         weight = Random(2).tensor({kDepth, kWidth});
  for (int64_t channel = 7; channel < kDepth; channel += kDepth / 6) {
    for (int64_t row : llvm::seq(32))
      x.values[row * kDepth + channel] /= 256;
    for (int64_t column : llvm::seq(kWidth))
      weight.values[channel * kWidth + column] *= 256;
  }
  Model m;
  Value input = m.input(x);
  m.check({m.linear(input, m.weight(weight)), m.linear(input, m.input(weight))},
          modes);
}

// The gain is folded into the weights, so the product meets the outliers whole.
TEST_P(Formats, AGainMayTameOutliers) {
  constexpr int64_t kDepth = 384;
  Tensor x = Random(1).tensor({16, kDepth}), gain = makeTensor({kDepth}, 1);
  for (int64_t channel = 3; channel < kDepth; channel += 16) {
    gain.values[channel] = 1.0 / 64;
    for (int64_t row : llvm::seq(16))
      x.values[row * kDepth + channel] *= 64;
  }
  Model m;
  Value normalized =
      m.map<arith::MulFOp>(m.layerNorm(m.input(x), 1e-6F), m.weight(gain));
  m.check(m.linear(normalized, m.weight(Random(2).tensor({kDepth, 64}))),
          modes);
}

// The hidden keys are far from the mean, and would ruin one that counted them.
TEST_P(Formats, KeysMayShareALargeMean) {
  constexpr int64_t kTokens = 200, kVisible = 150, kDepth = 60;
  Random random(1);
  Tensor keys = random.tensor({kTokens, kDepth}), mask({kTokens});
  for (auto [index, value] : llvm::enumerate(keys.values))
    value = float(value + (index < kVisible * kDepth ? 100 : -1e6));
  std::fill(mask.values.begin() + kVisible, mask.values.end(), -kInfinity);
  Model m;
  Value scores = m.matmul(m.input(random.tensor({kTokens, kDepth}, 0.13)),
                          m.input(keys), true);
  Value weights = m.softmax(m.add(scores, m.input(mask)));
  m.check(
      {m.matmul(weights, m.input(random.tensor({kTokens, kDepth}))), weights},
      modes);
}

// Each small weight is under half a byte's unit, but together they are a sixth.
TEST_P(Formats, ManySmallWeightsCountBesideAPeak) {
  constexpr int64_t kTokens = 96, kDepth = 16;
  Tensor bias({kTokens}), values = makeTensor({kTokens, kDepth}, 1);
  bias.values[0] = std::log(550.0);
  std::fill_n(values.values.begin(), kDepth, -1);
  Model m;
  Value x = m.input(Random(1).tensor({kTokens, kDepth}, 0.01));
  m.check(m.matmul(m.softmax(m.add(m.matmul(x, x, true), m.input(bias))),
                   m.input(values)),
          modes);
}

TEST_P(Formats, WindowsTakeABiasAndReturnWeights) {
  for (int64_t tokens : {49, 50}) {
    Random random(1);
    Model m;
    auto heads = [&] { return m.input(random.tensor({3, tokens, 32}, 0.4)); };
    Value queries = heads(), keys = heads(),
          bias = m.weight(random.tensor({tokens, tokens}));
    Value weights = m.softmax(m.add(m.matmul(queries, keys, true), bias));
    m.check({m.matmul(weights, heads()), weights}, modes);
  }
}

TEST_P(Formats, MaskedKeysLeaveNoTrace) {
  constexpr int64_t kTokens = 400, kHidden = 300, kDepth = 16;
  for (double low : {-kInfinity, -double(FLT_MAX)}) {
    Random random(1);
    Tensor mask({kTokens}), values = random.tensor({kTokens, kDepth});
    std::fill_n(mask.values.begin(), kHidden, low);
    std::fill_n(values.values.begin(), kHidden * kDepth, 1e38F);
    Model m;
    Value x = m.input(random.tensor({kTokens, kDepth}, 0.4));
    Value weights = m.softmax(m.add(m.matmul(x, x, true), m.input(mask)));
    m.check({m.matmul(weights, m.input(values)), weights}, modes);
  }
}

TEST_P(Formats, MaskedRowsAndNaNStayWhereTheyAre) {
  constexpr int64_t kTokens = 64;
  for (bool isGuarded : {false, true}) {
    Random random(1);
    Tensor mask({kTokens, kTokens}), values = random.tensor({2, kTokens, 16});
    std::fill_n(mask.values.begin(), kTokens, -kInfinity);
    Tensor keys = random.tensor({2, kTokens, 16}, 0.4);
    keys.values.back() = NAN;
    Model m;
    Value scores = m.matmul(m.input(random.tensor({2, kTokens, 16}, 0.4)),
                            m.input(keys), true);
    Value weights = m.softmax(m.add(scores, m.weight(mask)));
    m.check(m.matmul(isGuarded ? m.guard(weights) : weights, m.input(values)),
            modes);
  }
}

TEST(FewQueries, TakeTheirOwnProducts) {
  for (int64_t queries : {1, 2, 4, 65, 67}) {
    Random random(1);
    Model m;
    Value few = m.input(random.tensor({2, queries, 40}, 0.4));
    Value weights = m.softmax(
        m.matmul(few, m.input(random.tensor({2, 301, 40}, 0.4)), true));
    m.check({m.matmul(weights, m.input(random.tensor({2, 301, 150}))), weights},
            getModesAt("f32"));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Formats,
                         testing::Values("i16", "bf16", "i8", "i7"));
