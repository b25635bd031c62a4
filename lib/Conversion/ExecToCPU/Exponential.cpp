//===- Exponential.cpp - The exponentials of a softmax --------------------===//
//
// A power of 2 is 2^n * 2^f, where n is an integer and 2^f a polynomial.
//
//===----------------------------------------------------------------------===//

#include "Exponential.h"

#include "vitattn/Conversion/Emitter/ElementaryFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::emitter;
using cpu::Exponential;

namespace {
/// The minimax fits of 2^f that are 1 at 0.
struct Fit {
  int degree;
  /// For f from -0.5 to 0.5, and from 0 to 1.
  std::array<float, 6> centred, positive;
};

constexpr Fit kFits[] = {
    {2, {0.239864F, 0.7029418F, 1}, {0.3299336F, 0.66596025F, 1}},
    {3,
     {0.0550091F, 0.24221098F, 0.6932829F, 1},
     {0.0770672F, 0.22764482F, 0.6951168F, 1}},
    {5,
     {0.0013264727F, 0.009671513F, 0.055507336F, 0.24022242F, 0.693147F, 1},
     {0.0018671317F, 0.009017027F, 0.055799916F, 0.24016444F, 0.6931513F, 1}}};
} // namespace

static constexpr int kExponentBias = 127;

/// Rounds `n` to the nearest, and builds its power from bits.
static Vec raiseTwoByBits(Vec x, float rate, ArrayRef<float> fit,
                          int headroom) {
  constexpr int32_t kMantissaBits = 23;
  emitter::Builder &b = *x.builder;
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here
  // with the exponent's bias, ready to shift into place.
  Vec rounder = b.splat(0x1.8p23F + float(kExponentBias - headroom));
  // There the biased exponent is 0, so the power has no bit set.
  x = max(x, b.splat(float(headroom - kExponentBias) / rate));
  Vec rounded = fma(x, b.splat(rate), rounder);
  Vec fraction = fma(x, b.splat(rate), rounder - rounded);
  Vec power = fromBits(
      apply<arith::ShLIOp>(toBits(rounded), b.splatI32(kMantissaBits)));
  return evaluatePolynomial(fit, fraction) * power;
}

/// Rounds `n` down, as `vscalefps` does.
static Vec raiseTwoByScaling(Vec x, ArrayRef<float> fit, int headroom) {
  // The immediates of Intel's manual.
  constexpr int32_t kRoundDownQuietly = 9, kCurrentRounding = 4;
  emitter::Builder &b = *x.builder;
  auto number = [&](int64_t value, unsigned bits) -> Value {
    return arith::ConstantIntOp::create(b, value, bits);
  };
  auto call = [&](StringRef intrinsic, Value lhs, Value rhs) -> Vec {
    return {&b, LLVM::CallIntrinsicOp::create(
                    b, lhs.getType(), b.getStringAttr(intrinsic),
                    ValueRange{lhs, rhs, lhs, /*mask=*/number(-1, 16),
                               number(kCurrentRounding, 32)})
                    .getResult(0)};
  };
  Vec fraction = call("llvm.x86.avx512.mask.reduce.ps.512", x.value,
                      number(kRoundDownQuietly, 32));
  auto lowered = llvm::map_to_vector(
      fit, [&](float c) { return std::ldexp(c, -headroom); });
  Vec result = call("llvm.x86.avx512.mask.scalef.ps.512",
                    evaluatePolynomial(lowered, fraction).value, x.value);
  // Subnormal results would be slow.
  return select(b.splat(float(headroom + 1 - kExponentBias)) > x, b.splat(0.0F),
                result);
}

Vec Exponential::operator()(Vec x) const {
  const Fit &fit = *llvm::find_if(
      kFits, [&](const Fit &own) { return own.degree == degree; });
  float rate = isBinary ? 1 : std::numbers::log2e_v<float>;
  if (usesAVX512)
    return raiseTwoByScaling(x * x.builder->splat(rate),
                             ArrayRef(fit.positive).take_front(degree + 1),
                             headroom);
  return raiseTwoByBits(x, rate, ArrayRef(fit.centred).take_front(degree + 1),
                        headroom);
}
