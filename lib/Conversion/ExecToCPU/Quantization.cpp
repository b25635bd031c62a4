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
/// Adding this rounds to an integer, and leaves it in the low bits.
static constexpr float kRounder = 0x1.8p23F;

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

/// Calls its argument on vectors of a block, each with the number of the group
/// of lanes that shares a scale.
using Sweep = function_ref<void(function_ref<void(Vec, size_t)>)>;

/// Finds the scalings of `count` groups, each of which is one block if it
/// `sharesLanes`, and otherwise has a block in each lane.
static SmallVector<Scaling, 4> findScalings(emitter::Builder &b,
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

static Vec convert(FormatAttr format, Vec values, const Scaling &scaling) {
  emitter::Builder &b = *values.builder;
  values = format.isInteger()
               ? atMost(max(values, b.splat(-kLargest)), b.splat(kLargest))
               : keepFiniteInBF16(values);
  return toEntries(format, values, scaling.factor);
}

QuantizedRows::QuantizedRows(Pointer base, const RowLayout &layout,
                             Int rowCount)
    : b(*base.builder), layout(layout),
      secondTerms(layout.format.isInteger() ? rowCount * layout.stride : 0),
      words(base, layout.stride) {}

Int QuantizedRows::countTerms(const Span &rows, Int block) const {
  // No scale is negative, so their bits add up to 0 only if all are 0.
  Int bits;
  for (int64_t row : llvm::seq(rows.bound))
    bits =
        bits + Int(b, arith::ExtUIOp::create(
                          b, b.getI64Type(),
                          getScale(rows[row], block, 1).load(b.getI32Type())));
  return select(0 < bits, 2, 1);
}

void QuantizedRows::fill(const Matrix &source, const Span &rows,
                         const Span &own, const Interval &range) const {
  FormatAttr format = layout.format;
  // A block gets a second term if fewer than a quarter of its entries reach
  // this many units.
  float coarse = format.hasBytes() ? 4 : 256;
  auto refinement = float(format.getRefinement());

  int64_t depth = layout.depth;
  int64_t length =
      std::min(layout.blockLength, int64_t(llvm::alignTo(depth, b.getLanes())));
  b.loop(range.begin, range.end, length, [&](Int first) {
    Interval block{first, min(first + length, depth), depth};
    auto forEachVector = [&](function_ref<void(Vec, size_t, Int)> take) {
      b.forEachTile(block, b.getLanes(), [&](const Span &columns) {
        for (auto [row, x] : llvm::enumerate(source.load(rows, columns)))
          take(keepLanes(x, columns.size, 0), row, columns.begin);
      });
    };
    auto storeEntries = [&](Vec entries, size_t row, Int column, Int term) {
      Type entry = b.getVectorType(b.getIntegerType(format.getEntryBits()));
      getWords(term)
          .at(own[int64_t(row)], column / layout.entriesPerWord)
          .store(arith::TruncIOp::create(b, entry, entries.value));
    };
    auto storeScale = [&](Vec scale, size_t row, Int term) {
      Matrix(getScale(own[int64_t(row)], first / length, term), 1)
          .store({}, {}, {scale});
    };

    auto scalings = findScalings(
        b, format, rows.bound,
        [&](auto take) {
          forEachVector([&](Vec x, size_t row, Int) { take(x, row); });
        },
        /*sharesLanes=*/true);
    Variables fineCounts =
        createVariables(secondTerms.is(0) ? 0 : rows.bound, b.splat(0.0F));
    forEachVector([&](Vec x, size_t row, Int column) {
      storeEntries(convert(format, x, scalings[row]), row, column, 0);
      if (!secondTerms.is(0))
        fineCounts[row].set(
            *fineCounts[row] +
            select(abs(x) > scalings[row].scale * b.splat(coarse),
                   b.splat(4.0F), b.splat(0.0F)));
    });
    for (size_t row : llvm::seq(format.isInteger() ? scalings.size() : 0))
      storeScale(scalings[row].scale, row, 0);
    if (secondTerms.is(0))
      return;

    for (auto [row, count, scaling] : llvm::enumerate(fineCounts, scalings)) {
      Vec fine = reduceLanes(*count, std::plus()), zero = b.splat(0.0F);
      // With no fine entry at all, the block is 0 or not finite.
      Vec scale =
          select(fine > zero, scaling.scale * b.splat(1 / refinement), zero);
      storeScale(select(b.splat(block.end - first) > fine, scale, zero), row,
                 1);
    }
    b.when(1 < countTerms(own, first / length), [&] {
      forEachVector([&](Vec x, size_t row, Int column) {
        Vec rounded =
            fma(x, scalings[row].factor, b.splat(kRounder)) - b.splat(kRounder);
        storeEntries(toEntries(format, fma(x, scalings[row].factor, -rounded),
                               b.splat(refinement)),
                     row, column, 1);
      });
    });
  });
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
  packColumns(
      b, format, from, rows, vectorCount, to,
      [&](Vec x, Int, int64_t v) { return convert(format, x, scalings[v]); });
  if (!format.isInteger())
    return {};
  return llvm::map_to_vector<8>(scalings, std::mem_fn(&Scaling::scale));
}
