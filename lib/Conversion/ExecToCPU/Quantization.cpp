//===- Quantization.cpp - From f32 to words of a format -------------------===//
//
// A block takes two sweeps: one for its largest magnitude and its L2 norm, and
// one to round. NaN anywhere makes the scale NaN. Infinity makes it infinite,
// and then only the infinities' signs count.
//
//===----------------------------------------------------------------------===//

#include "Quantization.h"

#include "VectorMath.h"

#include "vitattn/Conversion/Emitter/ElementaryFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

static constexpr float kLargest = std::numeric_limits<float>::max();

Scaling Scaling::get(FormatAttr format, Vec largest, Vec norm) {
  emitter::Builder &b = *largest.builder;
  // The scale of a block whose magnitudes are all 1. It stands in where the
  // squares left f32's range.
  float ofOnes = std::sqrt(float(format.getSumLength())) / format.getMaxNorm();
  Vec scale = max(atMost(norm * b.splat(1 / format.getMaxNorm()),
                         largest * b.splat(ofOnes)),
                  largest * b.splat(1 / float(format.getLevels())));
  float mostFinite = kLargest * std::max(ofOnes, 1 / float(format.getLevels()));
  return {b.splat(1.0F) / atMost(scale, b.splat(mostFinite)), scale};
}

Vec cpu::toEntries(FormatAttr format, Vec values, Vec factor) {
  emitter::Builder &b = *values.builder;
  if (format.isInteger()) {
    float offset = format.hasBytes() ? kByteOffset : 0;
    return toBits(fma(values, factor, b.splat(kRounder + offset)));
  }
  Value rounded = arith::TruncFOp::create(b, b.getVectorType(format.getEntry()),
                                          values.value);
  Value bits =
      arith::BitcastOp::create(b, b.getVectorType(b.getI16Type()), rounded);
  return {&b, arith::ExtUIOp::create(b, b.getVectorType(b.getI32Type()), bits)};
}

/// Adds the squares of adjacent entries that go into one sum, and returns the
/// largest total, or NaN if there is any.
static Vec addSquares(FormatAttr format, Vec squares) {
  if (!format.hasShortSums())
    return reduceLanes(squares, std::plus());
  emitter::Builder &b = *squares.builder;
  for (int64_t distance = b.getLanes() / 2; distance > 0; distance /= 2)
    if (distance != 2)
      squares = squares + swapLanes(squares, distance);
  Vec other = swapLanes(squares, 2);
  return select(other > b.splat(0.0F), max(squares, other), other);
}

SmallVector<Scaling, 4> cpu::findScalings(emitter::Builder &b,
                                          FormatAttr format, int64_t count,
                                          Sweep sweep, bool sharesLanes) {
  if (!format.isInteger())
    return SmallVector<Scaling, 4>(count);
  // The squares start with all that underflow could take from them.
  float lost = std::numeric_limits<float>::min() * float(format.getBlock());
  Variables maxima = createVariables(count, b.splat(kMinMagnitude)),
            squares = createVariables(count, b.splat(lost));
  sweep([&](Vec x, size_t group) {
    maxima[group].set(max(*maxima[group], abs(x)));
    squares[group].set(fma(x, x, *squares[group]));
  });
  SmallVector<Scaling, 4> scalings;
  for (auto [largest, sum] : llvm::zip_equal(maxima, squares))
    scalings.push_back(sharesLanes
                           ? Scaling::get(format, getLargestLane(*largest),
                                          sqrt(addSquares(format, *sum)))
                           : Scaling::get(format, *largest, sqrt(*sum)));
  return scalings;
}

Vec cpu::toEntriesSafely(FormatAttr format, Vec values, Vec factor) {
  emitter::Builder &b = *values.builder;
  // A rotation has already spread an infinity, with both signs.
  if (!format.isInteger())
    values = keepFiniteInBF16(values);
  else if (format.getRotation() == 0)
    values = atMost(max(values, b.splat(-kLargest)), b.splat(kLargest));
  return toEntries(format, values, factor);
}

void cpu::packColumns(emitter::Builder &b, FormatAttr format,
                      const Matrix &from, const Interval &rows,
                      int64_t vectorCount, const Matrix &to,
                      function_ref<Vec(Vec, Int, int64_t)> getEntries) {
  assert(format.getEntryBits() == 16 &&
         "only constant weights have i8 columns");
  b.forEachTile(rows, 2, [&](const Span &pair) {
    for (int64_t v : llvm::seq(vectorCount)) {
      Vectors values = from.load(pair, getPanelVector(b, v));
      Value words =
          arith::AndIOp::create(b, getEntries(values[0], pair.begin, v).value,
                                b.splatI32(0xFFFF).value);
      if (pair.bound == 2)
        words = arith::OrIOp::create(
            b, words,
            arith::ShLIOp::create(
                b, getEntries(values[1], pair.begin + 1, v).value,
                b.splatI32(16).value));
      to.at((pair.begin - rows.begin) / 2, v * b.getLanes()).store(words);
    }
  });
}

Vectors cpu::quantizeColumns(emitter::Builder &b, FormatAttr format,
                             const Matrix &from, const Interval &rows,
                             int64_t vectorCount, const Matrix &to) {
  auto sweep = [&](function_ref<void(Vec, size_t)> take) {
    b.loop(rows.begin, rows.end, 1, [&](Int row) {
      for (int64_t v : llvm::seq(vectorCount))
        take(from.at(row, v * b.getLanes()).loadVector(), v);
    });
  };
  auto scalings = findScalings(b, format, vectorCount, sweep,
                               /*sharesLanes=*/false);
  packColumns(b, format, from, rows, vectorCount, to,
              [&](Vec x, Int, int64_t v) {
                return toEntriesSafely(format, x, scalings[v].factor);
              });
  if (!format.isInteger())
    return {};
  return llvm::map_to_vector<8>(scalings, std::mem_fn(&Scaling::scale));
}
