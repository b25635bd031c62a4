//===- NarrowHeads.cpp - Attention in a narrow format ---------------------===//

#include "NarrowHeads.h"

#include "MicroKernel.h"
#include "VectorMath.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

/// Every part of a block starts at a cache line.
static int64_t alignFloats(int64_t count) {
  return int64_t(llvm::alignTo(count, exec::kBufferAlignment / sizeof(float)));
}

NarrowHeads::NarrowHeads(emitter::Builder &b, NumberFormat format,
                         int64_t blockSize, int64_t keyDepth,
                         int64_t valueDepth)
    : b(b), format(format), blockSize(blockSize), keyDepth(keyDepth),
      valueDepth(valueDepth), valueStride(alignFloats(valueDepth)) {}

int64_t NarrowHeads::getBlockFloats() const {
  return (blockSize / 2 + 1) * valueStride +
         alignFloats(blockSize * (1 + format.getRowWords(keyDepth)));
}

NarrowHeads::Block NarrowHeads::getBlock(Pointer head, Int index) const {
  Matrix scales(head + index * getBlockFloats(), valueStride);
  Pointer magnitudes = scales.at(1 + blockSize / 2, 0);
  return {{magnitudes + blockSize, format, keyDepth},
          scales.from(1, 0),
          scales,
          magnitudes};
}

void NarrowHeads::findMagnitudes(const Block &block, const Matrix &values,
                                 const Span &rows, const Span &own) const {
  // Not so small that a typical weight times it would be subnormal.
  constexpr float kMinMagnitude = 0x1p-60F;
  Vec infinity = b.splat(std::numeric_limits<float>::infinity());
  SmallVector<Variable, 4> maxima;
  while (llvm::size(maxima) < rows.bound)
    maxima.emplace_back(b.splat(kMinMagnitude));
  b.forEachTile(
      b.getInterval(valueDepth), b.getLanes(), [&](const Span &columns) {
        // An infinity spoils only its own column, through that column's scale.
        for (auto [maximum, x] :
             llvm::zip_equal(maxima, values.load(rows, columns))) {
          Vec size = abs(keepLanes(x, columns.size, 0));
          maximum.set(
              max(*maximum, select(infinity > size, size, b.splat(0.0F))));
        }
      });
  for (auto [row, maximum] : llvm::enumerate(maxima))
    Matrix(block.magnitudes, 1)
        .store({own[int64_t(row)]}, {}, {getLargestLane(*maximum)});
}

void NarrowHeads::fill(const Block &block, const Matrix &keys,
                       const Matrix &values, const Interval &range,
                       const Matrix &scratch, int64_t width) const {
  b.forEachTile(range, exec::kRowGroup, [&](const Span &rows) {
    Span own{rows.begin - range.begin, rows.size, rows.bound};
    block.keys.fill(keys, rows, own, b.getInterval(keyDepth));
    if (format.isInteger())
      findMagnitudes(block, values, rows, own);
  });

  Matrix exact = scratch.from(0 - range.begin, 0);
  b.forEachColumnTile(
      b.getInterval(valueDepth), width, [&](ArrayRef<Span> columns) {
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
            narrowColumns(b, format, exact, range, llvm::size(columns),
                          block.values.from(0, first));
        for (auto [v, scale] : llvm::enumerate(scales))
          block.valueScales.from(0, first).store(
              {}, getPanelVector(b, int64_t(v)), {scale});
      });
}

NarrowWeights::NarrowWeights(emitter::Builder &b, NumberFormat format,
                             NarrowHeads::Block block, const Interval &keys,
                             int64_t vectorCount, const Matrix &words)
    : b(b), format(format), block(std::move(block)), keys(keys), words(words),
      scalings(vectorCount) {
  while (llvm::size(maxima) < vectorCount) {
    maxima.emplace_back(b.splat(NumberFormat::kMinMagnitude));
    sums.emplace_back(b.splat(0.0F));
  }
}

Vec NarrowWeights::weigh(Vec weight, Int key) const {
  return format.isInteger()
             ? weight * (block.magnitudes + (key - keys.begin)).loadSplat()
             : weight;
}

void NarrowWeights::observe(Vec weight, Int key, size_t v) const {
  if (!format.isInteger())
    return;
  Vec weighed = weigh(weight, key);
  maxima[v].set(max(*maxima[v], weighed));
  sums[v].set(*sums[v] + weighed);
}

void NarrowWeights::convert(const Matrix &weights) {
  // No weight is negative, so the squares' sum is at most the largest times the
  // sum. That saves a sweep.
  if (format.isInteger())
    for (auto [scaling, largest, sum] : llvm::zip_equal(scalings, maxima, sums))
      scaling = Scaling::get(format, *largest, sqrt(*sum) * sqrt(*largest));
  packColumns(b, format, weights, keys, llvm::size(scalings), words,
              [&](Vec weight, Int key, int64_t v) {
                return toEntries(format, weigh(weight, key),
                                 scalings[v].factor);
              });
}

SmallVector<Vectors, 4> NarrowWeights::multiplyValues(const DotProduct &dot,
                                                      const Span &rows) const {
  Interval pairs{0, divideCeil(keys.end - keys.begin, 2), keys.total};
  SmallVector<Vectors, 4> strips =
      multiplyTile(b, dot, block.values.transposed(), rows, pairs, words,
                   llvm::size(scalings));
  if (format.isInteger())
    for (auto [strip, scaling] : llvm::zip_equal(strips, scalings))
      for (auto [row, sum] : llvm::enumerate(strip))
        sum = sum * block.valueScales.at(0, rows[int64_t(row)]).loadSplat() *
              scaling.scale;
  return strips;
}
