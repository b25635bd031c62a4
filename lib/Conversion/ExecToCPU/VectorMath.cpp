//===- VectorMath.cpp - Scalar functions on vectors -----------------------===//

#include "VectorMath.h"

#include "vitattn/Conversion/Emitter/ScalarFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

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
