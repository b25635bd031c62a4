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
  return {b.splat(1.0F) / atMost(scale, b.splat(mostFinite)), scale, norm};
}

Vec cpu::toEntries(FormatAttr format, Vec values, Vec factor, int32_t offset) {
  emitter::Builder &b = *values.builder;
  if (format.isInteger())
    return toBits(fma(values, factor, b.splat(kRounder + float(offset))));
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
  sweep([&](ArrayRef<Vec> vectors, size_t group) {
    // Only the last step waits for the vectors before these.
    Vec most = abs(vectors.front()),
        sum = contractible(vectors.front() * vectors.front());
    for (Vec x : vectors.drop_front()) {
      most = max(most, abs(x));
      sum = fma(x, x, sum);
    }
    maxima[group].set(max(*maxima[group], most));
    squares[group].set(contractible(*squares[group] + sum));
  });
  SmallVector<Scaling, 4> scalings;
  for (auto [largest, sum] : llvm::zip_equal(maxima, squares))
    scalings.push_back(sharesLanes
                           ? Scaling::get(format, getLargestLane(*largest),
                                          sqrt(addSquares(format, *sum)))
                           : Scaling::get(format, *largest, sqrt(*sum)));
  return scalings;
}

Vec cpu::keepRoundable(FormatAttr format, Vec values) {
  emitter::Builder &b = *values.builder;
  return format.isInteger()
             ? atMost(max(values, b.splat(-kLargest)), b.splat(kLargest))
             : keepFiniteInBF16(values);
}

void cpu::packColumns(emitter::Builder &b, FormatAttr format,
                      const Matrix &from, const Interval &rows,
                      int64_t vectorCount, const Matrix &to,
                      function_ref<Vec(Vec, Int, int64_t)> getEntries) {
  auto bits = int32_t(format.getEntryBits());
  int64_t perWord = 32 / bits;
  b.forEachTile(rows, perWord, [&](const Span &group) {
    for (int64_t v : llvm::seq(vectorCount)) {
      Vec zero = b.splatI32(0), words = zero;
      Vectors values = from.load(group, getPanelVector(b, v));
      for (int32_t place : llvm::seq(int32_t(group.bound))) {
        Vec entries =
            apply<arith::AndIOp>(getEntries(values[place], group[place], v),
                                 b.splatI32((1 << bits) - 1));
        entries = apply<arith::ShLIOp>(entries, b.splatI32(place * bits));
        words = apply<arith::OrIOp>(
            words, select(group.contains(place), entries, zero));
      }
      to.at((group.begin - rows.begin) / perWord, v * b.getLanes())
          .store(words.value);
    }
  });
}

ColumnFactors cpu::quantizeColumns(emitter::Builder &b, FormatAttr format,
                                   const Matrix &from, const Interval &rows,
                                   int64_t vectorCount, const Matrix &to,
                                   bool isUnsigned) {
  auto sweep = [&](function_ref<void(ArrayRef<Vec>, size_t)> take) {
    b.loop(rows.begin, rows.end, 1, [&](Int row) {
      for (auto [v, x] : llvm::enumerate(from.loadVectors(row, vectorCount)))
        take(x, v);
    });
  };
  auto scalings =
      findScalings(b, format, vectorCount, sweep, /*sharesLanes=*/false);
  Variables totals =
      createVariables(format.hasBytes() ? vectorCount : 0, b.splatI32(0));
  packColumns(
      b, format, from, rows, vectorCount, to, [&](Vec x, Int, int64_t v) {
        Vec entries =
            toEntries(format, keepRoundable(format, x), scalings[v].factor,
                      isUnsigned ? kByteOffset : 0);
        if (format.hasBytes())
          totals[v].set(apply<arith::AddIOp>(
              *totals[v],
              apply<arith::SubIOp>(entries, toBits(b.splat(kRounder)))));
        return entries;
      });

  ColumnFactors result;
  if (format.isInteger())
    result.scales =
        llvm::map_to_vector<8>(scalings, std::mem_fn(&Scaling::scale));
  for (const Variable &total : totals)
    result.starts.push_back(
        fromBits(apply<arith::MulIOp>(*total, b.splatI32(-kByteOffset))));
  return result;
}

void cpu::rotateColumns(emitter::Builder &b, FormatAttr format,
                        const Matrix &panel, int64_t depth,
                        int64_t vectorCount) {
  // Each sweep does three stages, on eight rows that are `stride` apart.
  constexpr int64_t kRadix = 8;
  for (int64_t stride = 1; stride < format.getRotation(); stride *= kRadix) {
    int64_t count = std::min(kRadix, format.getRotation() / stride);
    b.rolledLoop(0, depth / count, 1, [&](Int group) {
      Int first = group / stride * (stride * count) + group % stride;
      for (int64_t v : llvm::seq(vectorCount)) {
        auto at = [&](int64_t row) {
          return panel.at(first + row * stride, v * b.getLanes());
        };
        Vectors rows;
        for (int64_t row : llvm::seq(count))
          rows.push_back(at(row).loadVector());
        rotateVectors(rows);
        for (int64_t row : llvm::seq(count))
          at(row).store(rows[row].value);
      }
    });
  }
}
