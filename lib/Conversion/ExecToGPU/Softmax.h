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

  /// Must come once, after the last key and before either of the next two.
  void finishSums() const;
  void normalize(RegisterTile &weights) const;
  /// Divides the product of the exponentials and `values` by the sums.
  RegisterTile normalizeOutput(const TileVariable &output, const Matrix &values,
                               const Span &columns) const;

private:
  /// Returns the weight of `score` relative to `maximum`, times 2^power.
  Vec getRatio(Vec score, Vec maximum, int power) const;

  ThreadBlock &b;
  Region &body;
  Extent keyCount;
  float scale;
  bool zeroesNaNRows;
  /// A positive scale with nothing after it can wait for the exponential.
  bool defersScale;
  int headroom;
  SmallVector<Variable, 4> maxima, sums;
};

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_SOFTMAX_H
