//===- GPUTest.cpp - What only a GPU's kernels can get wrong --------------===//

#include "Harness.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static constexpr StringLiteral kPlan =
    "vitattn-optimize,vitattn-plan{gpu=sm_90a precision=bf16}";

static ArrayRef<Mode> getF32Modes() { return getGPUModes().take_front(2); }

TEST(GPU, BatchPastTheGridsOtherDimensions) {
  Model m;
  Extent batch = m.size("batch", 65'537);
  Value x = m.input(Random(1).tensor({65'537, 2, 2}), {batch, 2, 2});
  m.check(m.matmul(m.softmax(m.matmul(x, x, true)), x), getGPUModes()[4]);
}

TEST(GPU, HugeScoresStayFinite) {
  Model m;
  Value x = m.input(Random(1).tensor({300, 8}, 1e9));
  Value weights = m.softmax(m.scale(m.matmul(x, x, true), 0.3F));
  m.check({m.matmul(weights, x), weights}, getF32Modes());
}

TEST(GPU, F32KeepsInfinitiesAndTheLargestFloat) {
  Model m;
  Value x = m.input(
      makeTensor({4, 2}, {kInfinity, 1, -kInfinity, 1, NAN, 1, FLT_MAX, 0}));
  m.finish(m.linear(x, m.weight(makeTensor({2, 1}, {0.5, 0.3}))));
  for (const Mode &mode : getF32Modes()) {
    std::vector<double> y = m.run(mode)[0].values;
    EXPECT_EQ(y[0], kInfinity);
    EXPECT_EQ(y[1], -kInfinity);
    EXPECT_TRUE(std::isnan(y[2]));
    EXPECT_NEAR(y[3] / FLT_MAX, 0.5, 1e-6);
  }
}

TEST(GPU, F32HasNoBiasOverALongDepth) {
  Model m;
  m.check(m.linear(m.input(makeTensor({2, 8192}, {0.7, 1.3, 0.9})),
                   m.weight(makeTensor({8192, 3}, {1.1, 0.6}))),
          getF32Modes());
}

TEST(GPU, AnyHeadSizeRuns) {
  for (auto [keyDepth, valueDepth] :
       {std::pair(256, 256), {200, 24}, {300, 40}}) {
    Model m;
    Random random(1);
    Value q =
        m.input(random.tensor({2, 20, keyDepth}, 1 / std::sqrt(keyDepth)));
    Value weights =
        m.softmax(m.matmul(q, m.input(random.tensor({2, 70, keyDepth})), true));
    m.check({m.matmul(weights, m.input(random.tensor({2, 70, valueDepth}))),
             weights},
            getGPUModes().take_front(4));
    EXPECT_EQ(m.countOptimized("exec.attention", kPlan), keyDepth <= 256);
  }
}

// The model gives a small problem small tiles, so these ask for the large ones.
TEST(GPU, EveryKindOfTile) {
  using Tile = SmallVector<int64_t>;
  Model m;
  Random random(1);
  auto project = [&](Value x, const Tensor &weight) {
    return m.linear(x, m.weight(weight));
  };
  Value x = m.input(random.tensor({300, 264}));
  Value h = m.linear(project(x, random.tensor({264, 272}, 0.06)),
                     m.input(random.tensor({272, 64}, 0.06)));
  Value weights = m.softmax(m.scale(m.matmul(h, h, true), 0.03F));
  Tensors expected = m.finish({m.matmul(weights, h), weights});
  for (const auto &[matmul, attention] :
       {std::pair(Tile{128, 256, 4}, Tile{128, 128, 2}),
        {Tile{128, 128, 3}, Tile{128, 32, 3}},
        {Tile{128, 48, 3}, Tile{64, 240, 2}}}) {
    for (Mode mode : getGPUModes().take_front(4)) {
      mode.matmulTile = matmul;
      mode.attentionTile = attention;
      for (auto [actual, wanted] : llvm::zip_equal(m.run(mode), expected))
        EXPECT_TRUE(isClose(actual, wanted, mode.getTolerance()))
            << mode.gpu << mode.precision;
    }
  }
}

TEST(GPU, PaddingOfASmallLayerReadsNoNeighbour) {
  constexpr int64_t kTokens = 49, kWidth = 24, kSample = kTokens * kWidth;
  Tensor x =
      makeTensor({3, kTokens, kWidth}, Random(1).tensor({kSample}).values);
  std::fill_n(x.values.begin() + kSample, kSample, NAN);
  Model m;
  Random random(2);
  Value qkv =
      m.linear(m.input(x), m.weight(random.tensor({kWidth, 3 * kWidth}, 0.2)),
               m.weight(random.tensor({3 * kWidth})));
  auto getHeads = [&](int64_t part) {
    Value flat = m.slice(qkv, -1, part * kWidth, kWidth);
    return m.transpose(m.reshape(flat, {3, kTokens, 3, 8}), {0, 2, 1, 3});
  };
  Value scores = m.scale(m.matmul(getHeads(0), getHeads(1), true), 0.3F);
  Value weights =
      m.softmax(m.add(scores, m.weight(random.tensor({3, kTokens, kTokens}))));
  Value heads = m.transpose(m.matmul(weights, getHeads(2)), {0, 2, 1, 3});
  Value y = m.linear(m.reshape(heads, {3, kTokens, kWidth}),
                     m.weight(random.tensor({kWidth, 40}, 0.2)));
  m.check({y, weights}, getGPUModes());
  EXPECT_EQ(m.countOptimized("exec.dispatch", kPlan), 1);
}

TEST(GPU, TooManyOperandsAreRefused) {
  Model m;
  SmallVector<Value> inputs;
  while (inputs.size() < 512)
    inputs.push_back(m.input(Tensor({1})));
  m.finish(m.elementwise(inputs, [](ValueRange x) { return x.back(); }));
  std::string message;
  ScopedDiagnosticHandler handler(
      m.getContext(), [&](Diagnostic &error) { message += error.str(); });
  CompileOptions options;
  options.gpu = "sm_80";
  options.optimize = false;
  EXPECT_TRUE(failed(compile(m.module->clone(), options)));
  EXPECT_NE(message.find("513 operands"), std::string::npos) << message;
}

TEST(GPU, LongRows) {
  Model m;
  Value x =
      m.input(Random(1).tensor({3, 20'001}), {3, m.size("tokens", 20'001)});
  m.check({m.layerNorm(x, 0.1F, /*isRMS=*/false), m.softmax(x),
           m.reduce(m.map<arith::MulFOp>(x, x), 1, Reduction::Mean)},
          getF32Modes().front());
}
