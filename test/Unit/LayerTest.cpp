//===- LayerTest.cpp - The attention layer at seeded random shapes --------===//

#include "Harness.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

/// Builds a random variant of the layer, and returns its results.
static SmallVector<Value> buildLayer(Model &m, uint32_t seed,
                                     float sharpest = 5) {
  Random random(seed);
  // The first seeds pin the corners; then short, medium and long take turns.
  constexpr int64_t kCorners[][2] = {{1, 1}, {1, 128}, {2049, 1}, {2100, 128}};
  int64_t longest = seed % 8 == 0 ? 2300 : seed % 2 == 0 ? 300 : 40;
  int64_t tokens = seed < 4 ? kCorners[seed][0] : random.between(1, longest);
  int64_t d = seed < 4 ? kCorners[seed][1] : random.between(1, 128);
  int64_t most = tokens > 300 ? 1 : 3;
  int64_t batch = random.between(1, most), h = random.between(1, most + 1);
  int64_t e = h * d + random.between(0, h - 1);
  Extent b = random.between(0, 2) == 0 ? m.size("batch", batch) : batch;
  Extent n = random.between(0, 2) == 0 ? m.size("tokens", tokens) : tokens;

  bool areConstant = random.flip();
  auto project = [&](Value x, int64_t in, int64_t out) {
    auto define = [&](const Tensor &tensor) {
      return areConstant ? m.weight(tensor) : m.input(tensor);
    };
    Value weight = define(random.tensor({in, out}, 1 / std::sqrt(in)));
    return random.flip()
               ? m.linear(x, weight, define(random.tensor({out}, 0.3)))
               : m.linear(x, weight);
  };
  Value x = m.input(random.tensor({batch, tokens, e}), {b, n, e});
  Value qkv = random.flip() ? project(x, e, 3 * h * d) : Value();
  SmallVector<Value> parts;
  for (int64_t part : llvm::seq(3)) {
    Value flat =
        qkv ? m.slice(qkv, -1, part * h * d, h * d) : project(x, e, h * d);
    parts.push_back(m.transpose(m.reshape(flat, {b, n, h, d}), {0, 2, 1, 3}));
  }

  // A factor of 5 makes the weights sharply peaked.
  float scale = random.pick({1.0F, 0.3F, sharpest}) / std::sqrt(float(d));
  Value scores = random.flip()
                     ? m.scale(m.matmul(parts[0], parts[1], true), scale)
                     : m.matmul(m.scale(parts[0], scale),
                                m.transpose(parts[1], {0, 1, 3, 2}));
  if (random.between(0, 2) == 0)
    scores =
        m.add(scores, m.input(random.tensor({h, tokens, tokens}), {h, n, n}));
  Value weights = m.softmax(scores);
  Value heads = m.transpose(m.matmul(weights, parts[2]), {0, 2, 1, 3});
  Value y = project(m.reshape(heads, {b, n, h * d}), h * d, e);
  if (random.flip())
    y = m.add(x, y);
  if (seed < 4 || random.flip())
    return {y, weights};
  if (seed % 3 == 0)
    return {y, m.reduce(weights, 1, Reduction::Mean)};
  if (seed % 3 == 1)
    return {y, m.slice(weights, 2, 0, 1)};
  return {y};
}

namespace {
class Layer : public testing::TestWithParam<uint32_t> {};
} // namespace

TEST_P(Layer, FusesAndMatchesFloat64) {
  Model m;
  SmallVector<Value> results = buildLayer(m, GetParam());
  m.check(results, getCPUModes());
  // One query's row comes from an attention of its own.
  auto row = results.back().getDefiningOp<SliceOp>();
  bool isNarrowed = row && row.getInput().getType() != row.getType();
  EXPECT_EQ(m.countOptimized("vitattn.attention"), isNarrowed ? 2 : 1);
  for (StringRef gone :
       {"vitattn.softmax", "vitattn.matmul", "vitattn.scale",
        "vitattn.transpose", "vitattn.elementwise", "vitattn.reduce"})
    EXPECT_EQ(m.countOptimized(gone), 0) << gone.str();
  m.transform("vitattn-optimize,vitattn-plan")->walk([](Operation *op) {
    EXPECT_NE(op->getName().getStringRef(), "exec.map") << "a copy is left";
  });
}

// Sharp weights magnify the rounding of the queries and keys.
TEST_P(Layer, IsWithinEachPrecisionsBound) {
  SmallVector<Mode, 4> modes{getModesAt("i16")[GetParam() % 2],
                             getModesAt("bf16")[1],
                             getModesAt("i8")[GetParam() / 2 % 2]};
  if (GetParam() % 5 == 1)
    modes.push_back(getModesAt("i7")[1]);
  if (GetParam() % 5 == 0)
    modes.push_back({"x86-64", "", GetParam() % 2 == 0, "", "i16"});
  Model m;
  m.check(buildLayer(m, GetParam(), /*sharpest=*/1), modes);
}

INSTANTIATE_TEST_SUITE_P(Seeded, Layer, testing::Range(0U, 40U));

namespace {
class EmulatedLayer : public Layer {};
} // namespace

TEST_P(EmulatedLayer, MatchesFloat64InF32) {
  Model m;
  m.check(buildLayer(m, GetParam()), getGPUModes().take_front(2));
}

TEST_P(EmulatedLayer, MatchesFloat64In16Bits) {
  Model m;
  m.check(buildLayer(m, GetParam(), /*sharpest=*/1),
          getGPUModes().slice(GetParam() % 3 == 0 ? 4 : 2, 2));
}

// These seeds leave out the longest sequences.
INSTANTIATE_TEST_SUITE_P(
    Seeded, EmulatedLayer,
    testing::ValuesIn(llvm::to_vector(
        llvm::make_filter_range(llvm::seq(0U, 40U), [](uint32_t seed) {
          return seed < 2 || (seed > 3 && seed % 8 != 0);
        }))));

TEST(Passes, EachKeepsTheLayersMeaning) {
  for (uint32_t seed = 5; seed < 40; seed += 2) {
    Model m;
    Tensors expected = m.finish(buildLayer(m, seed));
    std::string pipeline = "vitattn-name-sizes";
    for (StringRef pass :
         {"compose-views", "fold-scales", "fuse-elementwise", "fuse-attention",
          "narrow-weights", "fuse-epilogues", "merge-qkv", "assign-layouts",
          "pack-weights", "decompose"}) {
      pipeline += (",vitattn-" + pass).str();
      for (const std::string &passes : {pipeline, ("vitattn-" + pass).str()})
        for (auto [actual, wanted] : llvm::zip_equal(
                 m.interpret(*m.transform("func.func(" + passes + ")")),
                 expected))
          EXPECT_TRUE(isClose(actual, wanted)) << seed << ": " << passes;
    }
  }
}
