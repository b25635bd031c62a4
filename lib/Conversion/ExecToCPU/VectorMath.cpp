//===- VectorMath.cpp - Scalar functions on vectors -----------------------===//

#include "VectorMath.h"

#include "vitattn/Conversion/Emitter/ElementaryFunctions.h"
#include "vitattn/Conversion/Emitter/ScalarFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

// e^x = 2^n * 2^f, where n is x * log2(e) rounded to an integer.
Vec cpu::expOfNonPositive(Vec x, bool isRough, int headroom) {
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here
  // with the exponent's bias, ready to shift into place.
  float rounder = 0x1.8p23F + float(127 - headroom);
  constexpr int32_t kMantissaBits = 23;
  // The minimax fits of 2^f on [-0.5, 0.5] that are 1 at 0, within 9e-8 and
  // 1e-4.
  static constexpr float kFine[] = {0.0013264727F, 0.009671513F, 0.055507336F,
                                    0.24022242F,   0.693147F,    1};
  static constexpr float kRough[] = {0.0550091F, 0.24221098F, 0.6932829F, 1};
  ArrayRef<float> coefficients = isRough ? ArrayRef(kRough) : ArrayRef(kFine);

  Builder &b = *x.builder;
  // There the biased exponent is 0, so the power has no bit set.
  x = max(
      x, b.splat(kExpUnderflow + float(headroom) * std::numbers::ln2_v<float>));
  Vec log2e = b.splat(std::numbers::log2e_v<float>);
  Vec rounded = fma(x, log2e, b.splat(rounder));
  Vec fraction = fma(x, log2e, b.splat(rounder) - rounded);
  Vec power = fromBits(
      apply<arith::ShLIOp>(toBits(rounded), b.splatI32(kMantissaBits)));
  return evaluatePolynomial(coefficients, fraction) * power;
}

Vec cpu::keepLanes(Vec vector, Int count, float fill) {
  Builder &b = *vector.builder;
  if (count.is(b.getLanes()))
    return vector;
  return select(getLaneMask(b, count), vector, b.splat(fill));
}

Bool cpu::holdsInAnyLane(Vec condition) {
  Builder &b = *condition.builder;
  return {b, vector::ReductionOp::create(b, vector::CombiningKind::OR,
                                         condition.value)};
}

Vec cpu::swapLanes(Vec vector, int64_t distance) {
  Builder &b = *vector.builder;
  auto partners = llvm::map_to_vector(
      llvm::seq(b.getLanes()), [&](int64_t lane) { return lane ^ distance; });
  return {&b,
          vector::ShuffleOp::create(b, vector.value, vector.value, partners)};
}

void cpu::rotateVectors(MutableArrayRef<Vec> vectors) {
  for (size_t distance = 1; distance < vectors.size(); distance *= 2)
    for (size_t low : llvm::seq(vectors.size()))
      if (!(low & distance)) {
        Vec high = vectors[low + distance];
        vectors[low + distance] = vectors[low] - high;
        vectors[low] = vectors[low] + high;
      }
}

Vec cpu::reduceLanes(Vec vector, function_ref<Vec(Vec, Vec)> combine) {
  for (int64_t distance = vector.builder->getLanes() / 2; distance > 0;
       distance /= 2)
    vector = combine(vector, swapLanes(vector, distance));
  return vector;
}

Vectors cpu::applyBody(Builder &b, Region &body, const Vectors &leading,
                       ArrayRef<Matrix> operands, const Span &rows,
                       const Span &columns, bool isRough) {
  if (body.empty())
    return leading;
  SmallVector<Vectors> strips;
  if (!leading.empty())
    strips.push_back(leading);
  for (const Matrix &operand : operands)
    strips.push_back(operand.load(rows, columns));

  Vectors results;
  for (int64_t row : llvm::seq(rows.bound))
    results.push_back(applyRegion(
        b, body,
        llvm::map_to_vector(strips,
                            [&](const Vectors &strip) { return strip[row]; }),
        isRough));
  return results;
}
