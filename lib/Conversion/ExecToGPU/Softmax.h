//===- Softmax.h - Attention's softmax, in registers ------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOGPU_SOFTMAX_H
#define VITATTN_LIB_CONVERSION_EXECTOGPU_SOFTMAX_H

#include "RegisterTile.h"

namespace mlir::vitattn::device {

/// The softmax of a tile of queries, over keys that come in steps. Each query
/// keeps its largest score so far, and scales its sum down when that rises.
class OnlineSoftmax {
public:
  OnlineSoftmax(ThreadBlock &b, exec::AttentionOp op, int64_t rows);

  /// Applies any bias or mask to the products of queries and keys, and hides
  /// the keys past the end of their span.
  void adjust(RegisterTile &scores, ArrayRef<Matrix> extras,
              const Span &queries, const Span &keys) const;
  /// Takes in the scores' maxima, and returns for each line the factor that
  /// brings earlier sums to them.
  Scalars raise(const RegisterTile &scores) const;
  /// Replaces the scores by their exponentials below the maxima.
  void exponentiate(RegisterTile &scores) const;
  void addToSums(const RegisterTile &exponentials) const;
  /// Scales a sum over earlier keys by what `raise` returned.
  void correct(RegisterTile &sum, ArrayRef<Vec> corrections) const;

  /// Must come once, after the last key and before `normalize`.
  void finishSums() const;
  void normalize(RegisterTile &tile) const;

private:
  /// Returns the weight of `score` relative to `maximum`.
  Vec getRatio(Vec score, Vec maximum) const;

  ThreadBlock &b;
  Region &body;
  float scale;
  bool zeroesNaNRows;
  /// A positive scale with nothing after it can wait for the exponential.
  bool defersScale;
  SmallVector<Variable, 4> maxima, sums;
};

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_SOFTMAX_H
