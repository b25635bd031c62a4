//===- Softmax.cpp - Attention's softmax, in registers --------------------===//

#include "Softmax.h"

#include "vitattn/Conversion/Emitter/Statistics.h"

#include <numbers>
#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

/// The lanes that share a row of a register tile.
static constexpr int64_t kRowLanes = 4;

OnlineSoftmax::OnlineSoftmax(ThreadBlock &b, exec::AttentionOp op, int64_t rows)
    : b(b), body(op.getBody()), keyCount(op.getKey()[exec::Rows].getSize()),
      scale(op.getScale().convertToFloat()), zeroesNaNRows(op.getZeroNanRows()),
      defersScale(body.empty() && scale > 0x1p-20F && scale <= 1),
      // No sum of f16 values can overflow, and scaled weights would underflow.
      headroom(getFactorType(op).isF16() ? 0 : getWeightHeadroom(keyCount)) {
  // A maximum starts here, not at minus infinity, so that a step of masked keys
  // gives exp(-inf - lowest) = 0 rather than NaN.
  while (llvm::size(sums) < RegisterTile(b, rows, 0).getLines()) {
    maxima.emplace_back(b.splat(std::numeric_limits<float>::lowest()));
    sums.emplace_back(b.splat(0.0F));
  }
}

void OnlineSoftmax::adjust(RegisterTile &scores, ArrayRef<Matrix> extras,
                           const Span &queries, const Span &keys) const {
  if (!defersScale)
    scores.transform(
        [&](Vec score, int64_t, int64_t) { return score * b.splat(scale); });
  scores.applyBody(body, extras, queries, keys);
  scores.transform([&](Vec score, int64_t, int64_t slot) {
    return select(keys.contains(scores.getColumn(slot)), score,
                  b.splat(-std::numeric_limits<float>::infinity()));
  });
}

// The difference comes first. One fused multiply-add would be quicker, but for
// a huge maximum its rounding error alone overflows the exponential.
Vec OnlineSoftmax::getRatio(Vec score, Vec maximum, int power) const {
  float factor = std::numbers::log2e_v<float> * (defersScale ? scale : 1);
  return exp2(fma(score - maximum, b.splat(factor), b.splat(float(power))));
}

Scalars OnlineSoftmax::raise(const RegisterTile &scores) const {
  Scalars corrections;
  for (int64_t line : llvm::seq(scores.getLines())) {
    Vec maximum = *maxima[line];
    for (int64_t slot : llvm::seq(scores.getSlots()))
      maximum = maxNumber(maximum, scores.at(line, slot));
    maximum = b.reduceLanes(maximum, kRowLanes, maxNumber);
    corrections.push_back(getRatio(*maxima[line], maximum, 0));
    maxima[line].set(maximum);
    sums[line].set(*sums[line] * corrections.back());
  }
  return corrections;
}

void OnlineSoftmax::exponentiate(RegisterTile &scores) const {
  auto maximum = llvm::map_to_vector(maxima, std::mem_fn(&Variable::operator*));
  scores.transform([&](Vec score, int64_t line, int64_t) {
    return getRatio(score, maximum[line], -headroom);
  });
}

void OnlineSoftmax::addToSums(const RegisterTile &exponentials) const {
  for (int64_t line : llvm::seq(exponentials.getLines())) {
    Vec sum = exponentials.at(line, 0);
    for (int64_t slot : llvm::seq<int64_t>(1, exponentials.getSlots()))
      sum = sum + exponentials.at(line, slot);
    sums[line].set(b.pin(*sums[line] + sum));
  }
}

void OnlineSoftmax::finishSums() const {
  for (const Variable &sum : sums)
    sum.set(b.reduceLanes(*sum, kRowLanes, std::plus()));
}

void OnlineSoftmax::normalize(RegisterTile &weights) const {
  Vec zero = b.splat(0.0F);
  auto totals = llvm::map_to_vector(sums, std::mem_fn(&Variable::operator*));
  auto inverses =
      llvm::map_to_vector(totals, [&](Vec sum) { return b.splat(1.0F) / sum; });
  weights.transform([&](Vec value, int64_t line, int64_t) {
    Vec scaled = value * inverses[line];
    return zeroesNaNRows ? select(totals[line] > zero, scaled, zero) : scaled;
  });
}

RegisterTile OnlineSoftmax::normalizeOutput(const TileVariable &output,
                                            const Matrix &values,
                                            const Span &columns) const {
  Vec zero = b.splat(0.0F);
  auto totals = llvm::map_to_vector(sums, std::mem_fn(&Variable::operator*));
  // A line whose weights are NaN gets the output of zero weights. That is 0,
  // but NaN in each column whose values are not all finite.
  Vec anyNaN = isNaN(std::accumulate(totals.begin(), totals.end(), zero));
  b.when(Bool(zeroesNaNRows) & Bool(b, anyNaN.value), [&] {
    b.rolledLoop(0, b.evaluate(keyCount), 1, [&](Int key) {
      RegisterTile tile = *output, row = tile;
      row.load(values, Span{key, 1, /*bound=*/2}, columns);
      tile.transform([&](Vec sum, int64_t line, int64_t slot) {
        Vec cleared = fma(row.at(line, slot), zero, select(key < 1, zero, sum));
        return select(isNaN(totals[line]), cleared, sum);
      });
      output.set(tile);
    });
  });

  auto inverses = llvm::map_to_vector(totals, [&](Vec sum) {
    Vec inverse = b.splat(1.0F) / sum;
    return zeroesNaNRows ? select(sum > zero, inverse, zero) : inverse;
  });
  RegisterTile result = *output;
  result.transform(
      [&](Vec sum, int64_t line, int64_t) { return sum * inverses[line]; });
  return result;
}
