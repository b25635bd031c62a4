//===- VectorMath.cpp - Scalar functions on vectors -----------------------===//

#include "VectorMath.h"

#include "../Emitter/ScalarFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

// e^x = 2^n * 2^f, where n is x * log2(e) rounded to an integer.
Vec cpu::expOfNonPositive(Vec x) {
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here
  // with the exponent's bias, ready to shift into place.
  constexpr float kRounder = 0x1.8p23F + 127;
  constexpr int32_t kMantissaBits = 23;
  constexpr float kUnderflow = -87;
  // The minimax fit of 2^f on [-0.5, 0.5] that is 1 at 0; its error is 9e-8.
  constexpr float kCoefficients[] = {0.0013264727F, 0.009671513F, 0.055507336F,
                                     0.24022242F,   0.693147F,    1};

  Builder &b = *x.builder;
  Vec log2e = b.splat(std::numbers::log2e_v<float>);
  Vec rounded = fma(x, log2e, b.splat(kRounder));
  Vec fraction = fma(x, log2e, b.splat(kRounder) - rounded);
  Vec polynomial = b.splat(kCoefficients[0]);
  for (float coefficient : llvm::drop_begin(kCoefficients))
    polynomial = fma(polynomial, fraction, b.splat(coefficient));

  auto integers = cast<VectorType>(b.getVectorType(b.getI32Type()));
  Value shift = arith::ConstantOp::create(
      b, DenseElementsAttr::get(integers, kMantissaBits));
  Value bits = arith::ShLIOp::create(
      b, toBits(rounded).value, shift);
  Vec power{&b, arith::BitcastOp::create(b, x.value.getType(), bits)};
  return select(b.splat(kUnderflow) > x, b.splat(0.0F), polynomial * power);
}

Vec cpu::toBits(Vec values) {
  Builder &b = *values.builder;
  return {&b, arith::BitcastOp::create(b, b.getVectorType(b.getI32Type()), values.value)};
}

Vec cpu::keepLanes(Vec vector, Int count, float fill) {
  Builder &b = *vector.builder;
  if (count.is(b.getLanes()))
    return vector;
  return select(getLaneMask(b, count), vector, b.splat(fill));
}

Vec cpu::reduceLanes(Vec vector, function_ref<Vec(Vec, Vec)> combine) {
  Builder &b = *vector.builder;
  for (int64_t distance = b.getLanes() / 2; distance > 0; distance /= 2) {
    auto partners = llvm::map_to_vector(
        llvm::seq(b.getLanes()), [&](int64_t lane) { return lane ^ distance; });
    vector =
        combine(vector, {&b, vector::ShuffleOp::create(
                                 b, vector.value, vector.value, partners)});
  }
  return vector;
}

Vectors cpu::applyBody(Builder &b, Region &body, const Vectors &leading,
                       ArrayRef<Matrix> operands, const Span &rows,
                       const Span &columns) {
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
        b, body, llvm::map_to_vector(strips, [&](const Vectors &strip) {
          return strip[row];
        })));
  return results;
}
