//===- HardDataTest.cpp - Data that hides faults from random tests --------===//
//
// Constant rows, large offsets, subnormal numbers, and values at the edge of
// the range. Each test holds on CPUs and GPUs, fused or not.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Returns rows that each hold one value from -3 to 3.
static Tensor makeConstantRows(int64_t rows, int64_t width) {
  Tensor x({rows, width});
  for (int64_t row : llvm::seq(rows))
    std::fill_n(x.values.begin() + row * width, width,
                float(6.0 * double(row) / double(rows - 1) - 3));
  return x;
}

TEST(HardData, NormOfAConstantRowIsExactlyTheShift) {
  for (auto [rows, width] : {std::pair(200, 768), {7, 13}, {4, 50'001}}) {
    Model m;
    Value x = m.input(makeConstantRows(rows, width));
    Tensor shift = Random(1).tensor({width});
    Value centred = m.map<arith::SubFOp>(x, m.reduce(x, -1, Reduction::Mean));
    m.setResults({m.add(m.layerNorm(x, 1e-12F), m.weight(shift)), centred});
    for (const Mode &mode : getModes()) {
      Tensors actual = m.run(mode);
      EXPECT_TRUE(
          isClose(actual[0], makeTensor({rows, width}, shift.values), 0));
      EXPECT_TRUE(isClose(actual[1], Tensor({rows, width}), 0));
    }
  }
}

TEST(HardData, NormsIgnoreACommonOffset) {
  for (int64_t width : {5, 768, 50'001}) {
    Tensor x = Random(1).tensor({4, width});
    for (auto [index, value] : llvm::enumerate(x.values))
      value = float(value + std::array{1e3, -1e5, 3e6, 0.0}[index / width]);
    x.values[3 * width] = 1e4; // The first element says nothing of this row.
    Model m;
    Value rows = m.input(x);
    m.check({m.layerNorm(rows, 1e-12F), m.layerNorm(rows, 1e-12F, true),
             m.reduce(rows, -1, Reduction::Mean)});
  }
}

/// Returns some values of each sign and exponent, and those that are special.
static Tensor sweepExponents() {
  std::vector<double> values{0,       -0.0,  NAN,   kInfinity, -kInfinity,
                             FLT_MAX, 1e-40, 1e-44, 65'519,    65'520,
                             88.72,   88.73, -87.4, -103.9,    1 + 0x1p-11};
  Random random(1);
  for (int exponent = -149; exponent < 128; ++exponent)
    for (int sample = 0; sample < 24; ++sample)
      values.push_back(std::ldexp(
          (sample % 2 ? 1 : -1) * (sample < 2 ? 1 : 1.5 + random.real() / 3.5),
          exponent));
  return makeTensor({llvm::size(values)}, values);
}

TEST(HardData, ScalarFunctionsHoldAtEveryExponent) {
  Model m;
  Tensor all = sweepExponents();
  Value x = m.input(all);
  auto roundTo = [&](Type half) {
    return m.elementwise(x, [&](ValueRange scalars) {
      Value rounded = arith::TruncFOp::create(m, half, scalars[0]);
      return arith::ExtFOp::create(m, m.getF32Type(), rounded);
    });
  };
  // Each function, and its error in units of 2^-23 of the result.
  std::pair<Value, double> functions[] = {
      {m.map<math::LogOp>(x), 2},
      {m.map<math::ExpOp>(x), 2},
      {m.map<math::TanhOp>(x), 4},
      {m.map<math::ErfOp>(x), 4},
      {m.map<math::SqrtOp>(x), 0.5},
      {m.map<arith::DivFOp>(m.constant({}, 3), x), 0.5},
      {m.map<arith::MaximumFOp>(x, m.constant({}, 1e-42F)), 0},
      {roundTo(m.getF16Type()), 0},
      {roundTo(m.getBF16Type()), 0}};
  Tensors expected =
      m.finish(llvm::to_vector(llvm::make_first_range(functions)));
  for (const Mode &mode : getModes()) {
    for (auto [index, actual, wanted] :
         llvm::enumerate(m.run(mode), expected)) {
      double units = functions[index].second;
      for (auto [argument, got, exact] :
           llvm::zip_equal(all.values, actual.values, wanted.values))
        ASSERT_TRUE(std::isfinite(float(exact))
                        ? std::abs(got - exact) <=
                              units * 0x1p-23 *
                                  std::max<double>(std::abs(exact), FLT_MIN)
                        : got == float(exact) ||
                              (std::isnan(got) && std::isnan(exact)))
            << "function " << index << " of " << argument << " is " << got
            << ", not " << exact << ", on " << mode.cpu << " " << mode.gpu;
    }
  }
}

namespace {
/// Attention with several blocks of keys, of which the first are masked.
struct LeadingMask : testing::TestWithParam<double> {
  static constexpr int64_t kQueries = 64, kKeys = 700, kHidden = 600,
                           kDepth = 16;

  LeadingMask() {
    for (int64_t query : llvm::seq(kQueries))
      std::fill_n(&mask.values[query * kKeys], kHidden, GetParam());
    llvm::append_range(modes, getModesAt("bf16"));
    modes.push_back({"native", "", true, "sm_80", "bf16"});
    modes.push_back({"native", "", true, "sm_90a", "bf16"});
  }

  void check(bool isGuarded) {
    Model m;
    Value scores = m.matmul(m.input(queries), m.input(keys), true);
    Value weights = m.softmax(m.add(scores, m.input(mask)));
    // A GPU stores a computed factor in 16 bits, and converts an input as it
    // loads.
    Value v = m.input(values);
    m.check(m.matmul(isGuarded ? m.guard(weights) : weights,
                     isGuarded ? m.map<arith::NegFOp>(v) : v),
            modes);
  }

  Random random{1};
  Tensor queries = random.tensor({kQueries, kDepth}, 0.4),
         keys = random.tensor({kKeys, kDepth}, 0.4),
         values = random.tensor({kKeys, kDepth}), mask{{kQueries, kKeys}};
  SmallVector<Mode, 0> modes{getModes()};
};
} // namespace

TEST_P(LeadingMask, AValueThatIsNotFiniteSpoilsItsColumn) {
  values.values[3] = NAN;
  values.values[5 * kDepth + 4] = kInfinity;
  check(/*isGuarded=*/false);
}

TEST_P(LeadingMask, TheLargestValueLeavesNoTrace) {
  std::fill_n(values.values.begin(), kHidden * kDepth, FLT_MAX);
  check(/*isGuarded=*/false);
  check(/*isGuarded=*/true);
}

TEST_P(LeadingMask, AGuardZeroesWeightsAndNotValues) {
  std::fill_n(mask.values.begin(), kKeys, -kInfinity);
  queries.values[7 * kDepth] = NAN;
  values.values[650 * kDepth + 2] = NAN;
  check(/*isGuarded=*/true);
}

INSTANTIATE_TEST_SUITE_P(Each, LeadingMask,
                         testing::Values(-INFINITY, -FLT_MAX));

TEST(HardData, AMeanOfHugeValuesIsFinite) {
  Model m;
  Value zeros = m.input(Tensor({300, 8}));
  m.check(m.matmul(m.softmax(m.matmul(zeros, zeros, true)),
                   m.input(makeTensor({300, 8}, 3e38))));
}
