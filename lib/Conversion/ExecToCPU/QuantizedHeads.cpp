//===- QuantizedHeads.cpp - Attention in a format -------------------------===//

#include "QuantizedHeads.h"

#include "VectorMath.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

QuantizedHeads::QuantizedHeads(Pointer buffer, const HeadLayout &layout,
                               Int keyCount, Int entry)
    : b(*buffer.builder), layout(layout), keyCount(keyCount),
      head(buffer + entry * divideCeil(keyCount, layout.keysPerBlock) *
                        layout.blockWords) {}

QuantizedHeads::Block QuantizedHeads::getBlock(Int firstKey) const {
  Pointer start = head + firstKey / layout.keysPerBlock * layout.blockWords;
  Matrix scales(start, layout.valueStride);
  return {{start + layout.firstKey, layout.keys},
          scales.from(1, 0),
          scales,
          start + layout.firstMagnitude,
          start + layout.firstShare,
          start + layout.firstDirection};
}

Vectors QuantizedHeads::sumOverKeys(const Matrix &keys, const Span &rows,
                                    function_ref<Vec(Vec, Int)> term) const {
  Variables sums = createVariables(rows.bound, b.splat(0.0F));
  b.forEachTile(
      b.getInterval(layout.keys.depth), b.getLanes(), [&](const Span &columns) {
        for (auto [sum, x] : llvm::zip_equal(sums, keys.load(rows, columns)))
          sum.add(term(keepLanes(x, columns.size, 0), columns.begin));
      });
  return llvm::map_to_vector<8>(
      sums, [](const Variable &sum) { return reduceLanes(*sum, std::plus()); });
}

/// Adds up the directions of a few keys from all over the sequence. A key's
/// length plays no part, and one that is 0, huge or not finite is left out.
void QuantizedHeads::findDirection(const Block &block,
                                   const Matrix &keys) const {
  constexpr int64_t kGroups = 4;
  Vec zero = b.splat(0.0F);
  Interval depth = b.getInterval(layout.keys.depth);
  auto findInverseNorms = [&](const Matrix &matrix, const Span &rows) {
    Vectors squares =
        sumOverKeys(matrix, rows, [](Vec x, Int) { return x * x; });
    return llvm::map_to_vector<8>(squares, [&](Vec square) {
      return select(square > b.splat(kMinMagnitude),
                    b.splat(1.0F) / sqrt(square), zero);
    });
  };

  b.loop(0, depth.end, b.getLanes(),
         [&](Int d) { (block.direction + d).store(zero.value); });
  b.rolledLoop(0, kGroups, 1, [&](Int group) {
    Int first = keyCount * group / kGroups;
    Span rows{first, min(exec::kRowGroup, keyCount - first), exec::kRowGroup};
    Vectors inverses = findInverseNorms(keys, rows);
    b.forEachTile(depth, b.getLanes(), [&](const Span &columns) {
      Vec sum = (block.direction + columns.begin).loadVector();
      for (auto [x, inverse] :
           llvm::zip_equal(keys.load(rows, columns), inverses))
        sum = sum + select(inverse > zero, x * inverse, zero);
      (block.direction + columns.begin)
          .store(keepLanes(sum, columns.size, 0).value);
    });
  });
  Vec inverse =
      findInverseNorms(Matrix(block.direction, layout.getKeyStride()), {})
          .front();
  b.loop(0, depth.end, b.getLanes(), [&](Int d) {
    (block.direction + d)
        .store(((block.direction + d).loadVector() * inverse).value);
  });
}

void QuantizedHeads::splitKeys(const Block &block, const Matrix &keys,
                               const Span &rows, const Span &own,
                               const Matrix &rests) const {
  // A key that is larger, or not finite, stays whole.
  constexpr float kMaxShare = 0x1p60F;
  Vectors shares = sumOverKeys(keys, rows, [&](Vec x, Int d) {
    return x * (block.direction + d).loadVector();
  });
  for (auto [row, share] : llvm::enumerate(shares)) {
    share = select(b.splat(kMaxShare) > abs(share), share, b.splat(0.0F));
    storeFirstLane(block.shares + own[int64_t(row)], share);
  }
  // Rotating both factors multiplies their product by the length of a run.
  Vec shrink =
      b.splat(1 / std::max(float(layout.keys.format.getRotation()), 1.0F));
  b.forEachTile(
      b.getInterval(layout.keys.depth), b.getLanes(), [&](const Span &columns) {
        Vec direction = (block.direction + columns.begin).loadVector();
        for (auto [row, x, share] :
             llvm::enumerate(keys.load(rows, columns), shares))
          rests.at(int64_t(row), columns.begin)
              .store((fma(-share, direction, x) * shrink).value);
      });
}

void QuantizedHeads::findMagnitudes(const Block &block, const Matrix &values,
                                    const Span &rows, const Span &own) const {
  // Not so small that a typical weight times it would be subnormal.
  constexpr float kLeastDivisor = 0x1p-60F;
  Vec infinity = b.splat(std::numeric_limits<float>::infinity());
  Variables maxima = createVariables(rows.bound, b.splat(kLeastDivisor));
  b.forEachTile(
      b.getInterval(layout.valueDepth), b.getLanes(), [&](const Span &columns) {
        // An infinity spoils only its own column, through that column's scale.
        for (auto [maximum, x] :
             llvm::zip_equal(maxima, values.load(rows, columns))) {
          Vec size = abs(keepLanes(x, columns.size, 0));
          maximum.set(
              max(*maximum, select(infinity > size, size, b.splat(0.0F))));
        }
      });
  for (auto [row, maximum] : llvm::enumerate(maxima))
    storeFirstLane(block.magnitudes + own[int64_t(row)],
                   getLargestLane(*maximum));
}

void QuantizedHeads::fill(const Block &block, const Matrix &keys,
                          const Matrix &values, const Interval &range,
                          const Matrix &scratch, int64_t width) const {
  FormatAttr format = layout.keys.format;
  findDirection(block, keys);
  Matrix rests(scratch.at(0, 0), layout.getKeyStride());
  b.forEachTile(range, exec::kRowGroup, [&](const Span &rows) {
    Span own{rows.begin - range.begin, rows.size, rows.bound};
    splitKeys(block, keys, rows, own, rests);
    block.keys.fill(rests, {0, rows.size, rows.bound}, own,
                    b.getInterval(layout.keys.depth),
                    rests.at(exec::kRowGroup, 0));
    if (format.isInteger())
      findMagnitudes(block, values, rows, own);
  });

  Matrix exact = scratch.from(0 - range.begin, 0);
  b.forEachColumnTile(
      b.getInterval(layout.valueDepth), width, [&](ArrayRef<Span> columns) {
        b.loop(range.begin, range.end, 1, [&](Int key) {
          Vec factor = b.splat(1.0F);
          if (format.isInteger())
            factor =
                factor / (block.magnitudes + (key - range.begin)).loadSplat();
          for (auto [v, vector] : llvm::enumerate(columns))
            exact.store({key}, getPanelVector(b, int64_t(v)),
                        {values.load({key}, vector).front() * factor});
        });
        Int first = columns.front().begin;
        Vectors scales =
            quantizeColumns(b, format, exact, range, llvm::size(columns),
                            block.values.from(0, first))
                .scales;
        block.valueScales.from(0, first).storeVectors(0, scales);
      });
}

QuantizedProbabilities::QuantizedProbabilities(
    emitter::Builder &b, FormatAttr format, QuantizedHeads::Block block,
    const Interval &keys, int64_t vectorCount, const Matrix &words)
    : b(b), format(format), block(std::move(block)), keys(keys), words(words),
      maxima(createVariables(vectorCount, b.splat(kMinMagnitude))),
      sums(createVariables(vectorCount, b.splat(0.0F))), scalings(vectorCount) {
}

Vec QuantizedProbabilities::weigh(Vec weight, Int key) const {
  return format.isInteger()
             ? weight * (block.magnitudes + (key - keys.begin)).loadSplat()
             : weight;
}

void QuantizedProbabilities::observe(Vec weight, Int key, size_t v) const {
  if (!format.isInteger())
    return;
  Vec weighed = weigh(weight, key);
  maxima[v].set(max(*maxima[v], weighed));
  if (!format.hasBytes())
    sums[v].add(weighed);
}

void QuantizedProbabilities::convert(const Matrix &weights) {
  // No weight is negative. So bytes reach 255, and the squares' sum is at most
  // the largest times the sum, which saves a sweep. Only words need that bound.
  if (format.isInteger())
    for (auto [scaling, largest, sum] : llvm::zip_equal(scalings, maxima, sums))
      scaling =
          format.hasBytes()
              ? Scaling::get(
                    format, *largest * b.splat(float(format.getLevels()) / 255),
                    *sum)
              : Scaling::get(format, *largest, sqrt(*sum) * sqrt(*largest));
  packColumns(b, format, weights, keys, llvm::size(scalings), words,
              [&](Vec weight, Int key, int64_t v) {
                return toEntries(format, weigh(weight, key),
                                 scalings[v].factor);
              });
}

Tile QuantizedProbabilities::multiplyValues(const MicroKernel &kernel,
                                            const Span &rows) const {
  Interval depth{0,
                 divideCeil(keys.end - keys.begin, 32 / format.getEntryBits()),
                 keys.total};
  Matrix values = block.values.transposed();
  TileProduct product{values, rows, depth, words, llvm::size(scalings)};
  product.isPanelUnsigned = format.hasBytes();
  Tile strips = kernel.multiply(b, product);
  if (format.isInteger())
    for (auto [strip, scaling] : llvm::zip_equal(strips, scalings))
      for (auto [row, sum] : llvm::enumerate(strip))
        sum = sum * block.valueScales.at(0, rows[int64_t(row)]).loadSplat() *
              scaling.scale;
  return strips;
}
