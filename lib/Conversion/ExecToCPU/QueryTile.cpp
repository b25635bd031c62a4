//===- QueryTile.cpp - The softmax of a tile of queries -------------------===//

#include "QueryTile.h"

#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

/// The rows from `sum` to `maximum`.
static constexpr int64_t kSingleRows = 6;

Int AttentionShape::getStateRows() const {
  Int rows = keyDepth.end + valueDepth.end + kSingleRows;
  return returnsWeights ? rows + keys.end + getBlockCount() : rows;
}

ExtentSum AttentionShape::getStateSize(int64_t queries) const {
  ExtentSum rows = Extent(kSingleRows);
  (rows += keyDepth.total) += valueDepth.total;
  if (!returnsWeights)
    return rows * queries;
  rows += keys.total;
  return (rows * queries) += getSizeOfParts(keys.total, blockSize, queries);
}

Pointer cpu::getSlot(const Matrix &state, Int row, size_t index) {
  Pointer start = state.at(row, 0);
  return start + int64_t(index) * start.builder->getLanes();
}

/// The maximum starts here, not at minus infinity, so that a block of masked
/// keys gives exp(-inf - lowest) = 0 rather than NaN.
static Vec getLowest(emitter::Builder &b) {
  return b.splat(std::numeric_limits<float>::lowest());
}

QueryTile::QueryTile(Builder &b, const AttentionShape &shape,
                     ArrayRef<Span> vectors, const Matrix &state,
                     const Matrix &blockScores)
    : vectors(vectors), queries(state),
      output(queries.from(shape.keyDepth.end, 0)),
      sum(output.from(shape.valueDepth.end, 0)), scales(sum.from(1, 0)),
      starts(sum.from(2, 0)), commonScores(sum.from(3, 0)),
      norms(sum.from(4, 0)), b(b), shape(shape), maximum(sum.from(5, 0)),
      scores(shape.returnsWeights ? sum.from(kSingleRows, 0) : blockScores),
      blockMaxima(scores.from(shape.keys.end, 0)) {}

Vectors QueryTile::loadRow(const Matrix &row) const {
  return row.loadVectors(0, llvm::size(vectors));
}

Vectors QueryTile::getMaxima() const {
  return shape.isOnline() ? loadRow(maximum)
                          : Vectors(vectors.size(), getLowest(b));
}

Matrix QueryTile::getScores(const Interval &block) const {
  return shape.returnsWeights ? scores : scores.from(0 - block.begin, 0);
}

void QueryTile::reset() const {
  if (!shape.isOnline())
    return;
  for (size_t v : llvm::seq(vectors.size())) {
    getSlot(maximum, 0, v).store(getLowest(b).value);
    getSlot(sum, 0, v).store(b.splat(0.0F).value);
  }
  b.loop(0, shape.valueDepth.end, 1, [&](Int e) {
    for (size_t v : llvm::seq(vectors.size()))
      getSlot(output, e, v).store(b.splat(0.0F).value);
  });
}

Vectors
QueryTile::exponentiate(const Interval &block, const Vectors &maxima,
                        function_ref<void(Vec, Int, size_t)> take) const {
  SmallVector<Variable, 4> blockSums;
  for (size_t v = 0; v < maxima.size(); ++v)
    blockSums.emplace_back(b.splat(0.0F));
  Matrix blockScores = getScores(block);
  b.loop(block.begin, block.end, 1, [&](Int key) {
    for (auto [v, largest, blockSum] : llvm::enumerate(maxima, blockSums)) {
      Pointer slot = getSlot(blockScores, key, v);
      Vec weight = shape.exp(slot.loadVector() - largest);
      blockSum.add(weight);
      if (!take || shape.returnsWeights)
        slot.store(weight.value);
      if (take)
        take(weight, key, v);
    }
  });

  Vectors corrections;
  for (auto [v, largest, blockSum] : llvm::enumerate(maxima, blockSums)) {
    Pointer total = getSlot(sum, 0, v);
    if (!shape.isOnline()) {
      total.store((*blockSum).value);
      continue;
    }
    Pointer earlier = getSlot(maximum, 0, v);
    corrections.push_back(shape.getExactExp()(earlier.loadVector() - largest));
    earlier.store(largest.value);
    total.store(fma(total.loadVector(), corrections.back(), *blockSum).value);
    if (shape.returnsWeights)
      getSlot(blockMaxima, block.begin / shape.blockSize, v)
          .store(largest.value);
  }
  return corrections;
}

void QueryTile::accumulate(const Span &rows, MutableArrayRef<Vectors> strips,
                           const Vectors &corrections) const {
  for (auto [v, strip] : llvm::enumerate(strips)) {
    Span slot = getPanelVector(b, int64_t(v));
    if (shape.isOnline())
      for (auto [part, earlier] :
           llvm::zip_equal(strip, output.load(rows, slot)))
        part = fma(earlier, corrections[v], part);
    output.store(rows, slot, strip);
  }
}

Vec QueryTile::getCorrection(const Interval &block, size_t v) const {
  Vec used =
      getSlot(blockMaxima, block.begin / shape.blockSize, v).loadVector();
  return shape.getExactExp()(used - getSlot(maximum, 0, v).loadVector());
}
