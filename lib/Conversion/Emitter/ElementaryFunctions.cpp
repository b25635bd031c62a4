//===- ElementaryFunctions.cpp - exp, log, erf and roundings --------------===//

#include "vitattn/Conversion/Emitter/ElementaryFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <bit>
#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::emitter;

static constexpr float kInfinity = std::numeric_limits<float>::infinity();
static constexpr int32_t kMantissaBits = 23, kExponentBias = 127;
/// ln 2 in two parts. The first is short, so its multiples are exact.
static constexpr float kLn2High = 0x1.63p-1F;
static constexpr auto kLn2Low = float(std::numbers::ln2 - kLn2High);

static Vec copySign(Vec magnitude, Vec sign) {
  return apply<math::CopySignOp>(magnitude, sign);
}

Vec emitter::evaluatePolynomial(ArrayRef<float> coefficients, Vec x) {
  Vec sum = x.builder->splat(coefficients.front());
  for (float coefficient : coefficients.drop_front())
    sum = fma(sum, x, x.builder->splat(coefficient));
  return sum;
}

// e^x = 2^n * e^r, where n is x / ln 2 rounded to an integer.
Vec emitter::exp(Vec x) {
  // Past these, the result rounds to 0 or to infinity.
  constexpr float kLowest = -104, kHighest = 89;
  // Adding this rounds to an integer, and leaves it in the low bits with the
  // bias of two exponents.
  constexpr float kRounder = 0x1.8p23F + 2 * kExponentBias;
  // A minimax fit of e^r for |r| up to ln(2) / 2.
  constexpr float kCoefficients[] = {
      0.0013814567F, 0.008368738F, 0.04166839F, 0.16666521F, 0.49999994F, 1, 1};

  Builder &b = *x.builder;
  x = atMost(max(x, b.splat(kLowest)), b.splat(kHighest));
  Vec rounded =
      fma(x, b.splat(std::numbers::log2e_v<float>), b.splat(kRounder));
  Vec n = rounded - b.splat(kRounder);
  Vec r = fma(n, b.splat(-kLn2Low), fma(n, b.splat(-kLn2High), x));

  // 2^n may be outside f32's normal range, but each half of it is inside.
  Vec half = apply<arith::ShRUIOp>(toBits(rounded), b.splatI32(1));
  Vec rest = apply<arith::SubIOp>(toBits(rounded), half);
  auto toPower = [&](Vec exponent) {
    return fromBits(apply<arith::ShLIOp>(exponent, b.splatI32(kMantissaBits)));
  };
  return evaluatePolynomial(kCoefficients, r) * toPower(half) * toPower(rest);
}

// ln x = n * ln 2 + ln(1 + f), where 1 + f is from sqrt(1/2) to sqrt(2).
Vec emitter::log(Vec x) {
  // A minimax fit of (ln(1 + f) - f) / f^2.
  constexpr float kCoefficients[] = {0.08736777F,  -0.14309715F, 0.14918284F,
                                     -0.16570254F, 0.19962022F,  -0.25001764F,
                                     0.3333395F,   -0.4999999F};
  constexpr auto kRootOfHalf =
      std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);

  Builder &b = *x.builder;
  Vec zero = b.splat(0.0F);
  Vec isSubnormal = b.splat(std::numeric_limits<float>::min()) > x;
  Vec bits = toBits(select(isSubnormal, x * b.splat(0x1p23F), x));
  Vec shift = b.splatI32(kMantissaBits);
  Vec exponent = apply<arith::ShRSIOp>(
      apply<arith::SubIOp>(bits, b.splatI32(kRootOfHalf)), shift);
  Vec f = fromBits(apply<arith::SubIOp>(
              bits, apply<arith::ShLIOp>(exponent, shift))) -
          b.splat(1.0F);
  Vec n =
      Vec{&b, arith::SIToFPOp::create(b, x.value.getType(), exponent.value)} -
      select(isSubnormal, b.splat(float(kMantissaBits)), zero);

  Vec small =
      fma(evaluatePolynomial(kCoefficients, f), f * f, n * b.splat(kLn2Low));
  Vec result = fma(n, b.splat(kLn2High), f + small);
  result = select(x > zero, result,
                  select(zero > x, b.splat(NAN), b.splat(-kInfinity)));
  return select(b.splat(kInfinity) > x, result, x);
}

Vec emitter::erf(Vec x) {
  // The minimax fit x * P(x^2) / Q(x^2) up to where erf rounds to 1.
  constexpr float kLimit = 3.92F;
  constexpr float kNumerator[] = {2.0500875e-06F, 0.0002848832F, 0.0037656296F,
                                  0.052748762F,   0.19040674F,   1.1283791F};
  constexpr float kDenominator[] = {3.809174e-05F, 0.0011625389F, 0.014969242F,
                                    0.114109226F,  0.5020763F,    1};

  Builder &b = *x.builder;
  Vec square = x * x;
  Vec near = x * evaluatePolynomial(kNumerator, square) /
             evaluatePolynomial(kDenominator, square);
  // The denominator is small and positive, so a GPU's quick division will do.
  near.value.getDefiningOp<arith::DivFOp>().setFastmath(
      arith::FastMathFlags::afn);
  return select(square > b.splat(kLimit * kLimit), copySign(b.splat(1.0F), x),
                near);
}

Vec emitter::roughErf(Vec x) {
  // The minimax fit x * P(x^2) up to 2.7, beyond which it only grows.
  constexpr float kFit[] = {6.477917e-06F, -0.0002022988F, 0.0027187092F,
                            -0.020971935F, 0.10520857F,    -0.37161422F,
                            1.1275951F};
  Builder &b = *x.builder;
  return atMost(max(x * evaluatePolynomial(kFit, x * x), b.splat(-1.0F)),
                b.splat(1.0F));
}

Vec emitter::roundThroughF16(Vec x) {
  constexpr float kLeastNormal = 0x1p-14F, kOverflow = 65520;
  Builder &b = *x.builder;
  // In a sum with this, the last place is worth as much as in the f16 value.
  Vec power =
      fromBits(apply<arith::AndIOp>(toBits(x), toBits(b.splat(kInfinity))));
  Vec rounder = max(power, b.splat(kLeastNormal)) * b.splat(0x1p13F);
  Vec rounded = select(b.splat(kOverflow) > abs(x), abs(x) + rounder - rounder,
                       x * b.splat(kInfinity));
  return copySign(rounded, x);
}

Vec emitter::keepFiniteInBF16(Vec x) {
  constexpr float kLargest = 0x1.FEp127F;
  Builder &b = *x.builder;
  return select(abs(x) > b.splat(kLargest), x * b.splat(1 - 0x1p-8F), x);
}
