//===- PitfallTest.cpp - Faults that attention compilers have shipped -----===//
//
// Each test states the right values itself, and holds in every mode. Guard
// pages, NaN-filled buffers and thread counts come with `Model::run`.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static const double kLn3 = std::log(3);

/// Ends the model with `weights * values` and `weights`. Expects fusion, and
/// these weights, and if given this output.
static void expectAttention(Model &m, Value weights, const Tensor &values,
                            ArrayRef<double> wantedWeights,
                            ArrayRef<double> wantedOutput = {}) {
  Tensors reference = m.finish({m.matmul(weights, m.input(values)), weights});
  EXPECT_EQ(m.countOptimized("vitattn.attention"), 1);
  for (const Mode &mode : getModes()) {
    Tensors actual = m.run(mode);
    EXPECT_TRUE(
        areWeights(actual[1], makeTensor(actual[1].shape, wantedWeights)));
    EXPECT_TRUE(
        isClose(actual[0], wantedOutput.empty()
                               ? reference[0]
                               : makeTensor(actual[0].shape, wantedOutput)));
  }
}

/// Returns scores that are all 0, from zero queries.
static Value createZeroScores(Model &m, int64_t tokens) {
  return m.matmul(m.input(Tensor({tokens, 8})),
                  m.input(Random(1).tensor({tokens, 8})), true);
}

TEST(Pitfall, FusionKeepsTheScale) {
  Model m;
  Value q = m.input(makeTensor({2, 4}, 1));
  Value k = m.input(makeTensor({2, 4}, {0, 0, 0, 0, 1, 1, 1, 1}));
  expectAttention(m, m.softmax(m.scale(m.matmul(q, k, true), 0.25F)),
                  Random(1).tensor({2, 4}), {0.268941, 0.731059});
}

TEST(Pitfall, SoftmaxAxisIsKept) {
  Model m;
  Value identity = m.input(makeTensor({2, 2}, {1, 0, 0, 1}));
  Value scores =
      m.matmul(m.input(makeTensor({2, 2}, {0, kLn3, 0, 0})), identity);
  m.finish(m.matmul(m.softmax(scores, -2), identity));
  for (const Mode &mode : getModes())
    EXPECT_TRUE(
        isClose(m.run(mode)[0], makeTensor({2, 2}, {0.5, 0.75, 0.5, 0.25})));
}

TEST(Pitfall, EveryPermutationOfTheKeys) {
  std::array<int64_t, 4> permutation{0, 1, 2, 3};
  do {
    Model m;
    Random random(1);
    auto input = [&] { return m.input(random.tensor({2, 2, 2, 2})); };
    Value q = input(), k = m.transpose(input(), permutation), v = input();
    Value weights = m.softmax(m.matmul(q, k));
    m.check({m.matmul(weights, v), weights}, getModes().take_front(2));
  } while (std::ranges::next_permutation(permutation).found);
}

TEST(Pitfall, IdentityTransposeChangesNothing) {
  Model m;
  Tensor x = makeTensor({2, 2}, {1, 2, 3, 4});
  m.finish(m.linear(m.transpose(m.input(x), {0, 1}),
                    m.weight(makeTensor({2, 2}, {1, 0, 0, 1}))));
  for (const Mode &mode : getModes())
    EXPECT_EQ(m.run(mode)[0].values, x.values);
}

TEST(Pitfall, ScaleDoesNotReachTheBias) {
  Model m;
  Value scores = m.add(m.scale(createZeroScores(m, 2), 0.125F),
                       m.input(makeTensor({2}, {0, kLn3})));
  expectAttention(m, m.softmax(scores), Random(2).tensor({2, 3}), {0.25, 0.75});
}

TEST(Pitfall, ScaleAfterTheBiasDoesReachIt) {
  Model m;
  Value scores =
      m.add(createZeroScores(m, 2), m.input(makeTensor({2}, {0, 8 * kLn3})));
  expectAttention(m, m.softmax(m.scale(scores, 0.125F)),
                  Random(2).tensor({2, 3}), {0.25, 0.75});
}

TEST(Pitfall, MasksAlignAtTheRight) {
  using Sizes = SmallVector<int64_t>;
  for (const Sizes &shape :
       {Sizes{3}, Sizes{3, 3}, Sizes{3, 3, 3}, Sizes{3, 1, 1, 3}}) {
    // Row `r` of the mask lets through only key `r / 2 % 3`.
    Tensor mask = makeTensor(shape, -kInfinity), wanted({3, 3, 3, 3});
    int64_t maskRows = llvm::size(mask.values) / 3;
    for (int64_t row : llvm::seq(maskRows))
      mask.values[row * 3 + row / 2 % 3] = 0;
    for (int64_t row : llvm::seq(27)) {
      int64_t maskRow = shape.size() == 4 ? row / 9 : row % maskRows;
      wanted.values[row * 3 + maskRow / 2 % 3] = 1;
    }
    Model m;
    Value x = m.input(Random(1).tensor({3, 3, 3, 5}));
    expectAttention(m, m.softmax(m.add(m.matmul(x, x, true), m.input(mask))),
                    Random(2).tensor({3, 3, 3, 4}), wanted.values);
  }
}

TEST(Pitfall, FullyMaskedRow) {
  for (bool isGuarded : {false, true}) {
    Model m;
    Value mask = m.input(makeTensor({2, 2}, {0, 0, -kInfinity, -kInfinity}));
    Value weights = m.softmax(m.add(createZeroScores(m, 2), mask));
    double masked = isGuarded ? 0 : NAN;
    expectAttention(m, isGuarded ? m.guard(weights) : weights,
                    makeTensor({2, 1}, {2, 4}), {0.5, 0.5, masked, masked},
                    {3, masked});
  }
}

TEST(Pitfall, MaskedLeadingKeys) {
  // The second case masks whole blocks of keys on every CPU.
  for (auto [tokens, hidden] : {std::pair(197, 128), std::pair(700, 600)}) {
    for (double low : {-kInfinity, -double(FLT_MAX)}) {
      Tensor mask({tokens}), values = makeTensor({tokens, 2}, 1);
      std::vector<double> wanted(tokens, 1.0 / (tokens - hidden));
      std::fill_n(mask.values.begin(), hidden, low);
      std::fill_n(wanted.begin(), hidden, 0);
      // No trace of a masked key may reach the output.
      std::fill_n(values.values.begin(), 2 * hidden, 1e38F);
      Model m;
      expectAttention(
          m, m.softmax(m.add(createZeroScores(m, tokens), m.input(mask))),
          values, wanted, 1);
    }
  }
}

TEST(Pitfall, RowOfTheLowestFloatIsUniform) {
  Model m;
  Value mask = m.input(makeTensor({197}, -FLT_MAX));
  expectAttention(m, m.softmax(m.add(createZeroScores(m, 197), mask)),
                  Random(1).tensor({197, 3}), 1.0 / 197);
}

TEST(Pitfall, SelectHidesNaN) {
  Model m;
  Value scores = m.matmul(m.input(makeTensor({2, 1}, 1)),
                          m.input(makeTensor({2, 1}, {1, NAN})), true);
  Value keep = m.input(makeTensor({2}, {1, 0}), {2}, m.getI1Type());
  Value masked =
      m.map<arith::SelectOp>(keep, scores, m.constant({}, -INFINITY));
  expectAttention(m, m.softmax(masked), makeTensor({2, 1}, {5, 7}), {1, 0}, 5);
}

TEST(Pitfall, TheLastKeyCounts) {
  for (int64_t tokens : {1, 33, 197, 257, 577, 1025}) {
    Tensor values({tokens, 3});
    std::fill_n(values.values.rbegin(), 3, tokens);
    Model m;
    expectAttention(m, m.softmax(createZeroScores(m, tokens)), values,
                    1.0 / double(tokens), 1);
  }
}

TEST(Pitfall, AnyHeadSizeFuses) {
  for (int64_t d : {1, 12, 59, 72, 80, 88}) {
    Model m;
    Tensor keys({2, d});
    std::fill_n(keys.values.begin(), d, 1);
    Value scores =
        m.matmul(m.input(makeTensor({2, d}, 1)), m.input(keys), true);
    double second = 1 / (1 + std::exp(std::sqrt(d)));
    expectAttention(m, m.softmax(m.scale(scores, 1 / std::sqrt(float(d)))),
                    Random(1).tensor({2, d}), {1 - second, second});
  }
}

TEST(Pitfall, ScoresOfHalvesDoNotOverflow) {
  // A CPU quantizes only for the longer sequence.
  for (int64_t tokens : {4, 64}) {
    Model m;
    Value x = m.elementwise(
        m.input(makeTensor({tokens, 64}, 100), {tokens, 64}, m.getF16Type()),
        [&](ValueRange halves) {
          return arith::ExtFOp::create(m, m.getF32Type(), halves[0]);
        });
    Value weights = m.softmax(m.matmul(x, x, true));
    m.finish({m.matmul(weights, x), weights});
    SmallVector<Mode, 2> modes = getModesAt("f16");
    llvm::append_range(modes, getCPUModes().take_front(2));
    llvm::append_range(modes, getGPUModes());
    for (const Mode &mode : modes)
      EXPECT_EQ(m.run(mode)[1].values,
                std::vector<double>(tokens * tokens, 1 / double(tokens)));
  }
}

TEST(Pitfall, DefaultPrecisionIsExact) {
  Model m;
  Tensor x = makeTensor({3, 2}, 1 + 0x1p-12);
  m.finish(m.linear(m.input(x), m.weight(makeTensor({2, 2}, {1, 0, 0, 1}))));
  for (const Mode &mode : getModes())
    EXPECT_EQ(m.run(mode)[0].values, x.values);
}

TEST(Pitfall, SamplesStayApart) {
  constexpr int64_t kTokens = 13, kWidth = 10, kSample = kTokens * kWidth;
  Tensor x =
      makeTensor({3, kTokens, kWidth}, Random(1).tensor({kSample}).values);
  std::fill_n(x.values.begin() + kSample, kSample, NAN);
  Model m;
  Value w = m.weight(Random(2).tensor({kWidth, kWidth}, 0.3));
  Value h = m.linear(m.input(x), w);
  m.finish(m.linear(m.matmul(m.softmax(m.matmul(h, h, true)), h), w));
  for (const Mode &mode : getModes()) {
    std::vector<double> y = m.run(mode)[0].values;
    // NaN would equal nothing.
    EXPECT_EQ(ArrayRef(y).take_front(kSample), ArrayRef(y).take_back(kSample));
  }
}

TEST(Pitfall, WeightsAreReadBeforeTheValuesExist) {
  Model m;
  Random random(1);
  Value x = m.input(random.tensor({2, 5, 5}));
  Value weights = m.softmax(m.matmul(x, x, true));
  Value early = m.add(weights, x);
  Value values = m.linear(x, m.weight(random.tensor({5, 3})));
  m.check({m.matmul(weights, values), early, m.matmul(weights, early)});
  EXPECT_EQ(m.countOptimized("vitattn.attention"), 1);
}

TEST(Pitfall, HeadsFoldedIntoTheBatch) {
  // Swin's form: a bias for each head, then a mask for each window.
  Model m;
  Random random(1);
  Extent b = m.size("batch", 2);
  Value x = m.input(random.tensor({8, 3, 9, 5}), {b * 4, 3, 9, 5});
  Value scores =
      m.add(m.matmul(x, x, true), m.weight(random.tensor({3, 9, 9})));
  scores = m.add(m.reshape(scores, {b, 4, 3, 9, 9}),
                 m.weight(random.tensor({4, 1, 9, 9})));
  Value weights = m.softmax(m.reshape(scores, {b * 4, 3, 9, 9}));
  m.check({m.matmul(m.reshape(weights, {b * 12, 9, 9}),
                    m.reshape(x, {b * 12, 9, 5})),
           weights});
  EXPECT_EQ(m.countOptimized("vitattn.elementwise"), 0);
}
