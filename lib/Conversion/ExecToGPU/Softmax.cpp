//===- Softmax.cpp - Attention's softmax, in registers --------------------===//

#include "Softmax.h"

#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

/// The lanes that share a row of a register tile.
static constexpr int64_t kRowLanes = 4;

OnlineSoftmax::OnlineSoftmax(ThreadBlock &b, exec::AttentionOp op, int64_t rows)
    : b(b), body(op.getBody()), scale(op.getScale().convertToFloat()),
      zeroesNaNRows(op.getZeroNanRows()),
      defersScale(body.empty() && scale > 0x1p-20F && scale <= 1) {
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
Vec OnlineSoftmax::getRatio(Vec score, Vec maximum) const {
  return exp2((score - maximum) * b.splat(std::numbers::log2e_v<float> *
                                          (defersScale ? scale : 1)));
}

Scalars OnlineSoftmax::raise(const RegisterTile &scores) const {
  Scalars corrections;
  for (int64_t line : llvm::seq(scores.getLines())) {
    Vec maximum = *maxima[line];
    for (int64_t slot : llvm::seq(scores.getSlots()))
      maximum = maxNumber(maximum, scores.at(line, slot));
    maximum = b.reduceLanes(maximum, kRowLanes, maxNumber);
    corrections.push_back(getRatio(*maxima[line], maximum));
    maxima[line].set(maximum);
    sums[line].set(*sums[line] * corrections.back());
  }
  return corrections;
}

void OnlineSoftmax::exponentiate(RegisterTile &scores) const {
  auto maximum = llvm::map_to_vector(maxima, std::mem_fn(&Variable::operator*));
  scores.transform([&](Vec score, int64_t line, int64_t) {
    return getRatio(score, maximum[line]);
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

void OnlineSoftmax::correct(RegisterTile &sum,
                            ArrayRef<Vec> corrections) const {
  // Keys behind a finite mask count fully until a real key arrives, and huge
  // values among them must not leave infinity times 0.
  Vec zero = b.splat(0.0F);
  sum.transform([&](Vec value, int64_t line, int64_t) {
    Vec scaled = value * corrections[line];
    return body.empty() ? scaled
                        : select(corrections[line] > zero, scaled, zero);
  });
}

void OnlineSoftmax::finishSums() const {
  for (const Variable &sum : sums)
    sum.set(b.reduceLanes(*sum, kRowLanes, std::plus()));
}

void OnlineSoftmax::normalize(RegisterTile &tile) const {
  Vec zero = b.splat(0.0F);
  auto totals = llvm::map_to_vector(sums, std::mem_fn(&Variable::operator*));
  auto inverses =
      llvm::map_to_vector(totals, [&](Vec sum) { return b.splat(1.0F) / sum; });
  tile.transform([&](Vec value, int64_t line, int64_t) {
    Vec scaled = value * inverses[line];
    return zeroesNaNRows ? select(totals[line] > zero, scaled, zero) : scaled;
  });
}
