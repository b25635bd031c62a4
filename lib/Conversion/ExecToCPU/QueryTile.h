//===- QueryTile.h - The softmax of a tile of queries -----------*- C++ -*-===//
//
// Keys come in blocks, with an online softmax: each query keeps its largest
// score so far, and scales its sums down when a block raises it.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_QUERYTILE_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_QUERYTILE_H

#include "Exponential.h"
#include "Matrix.h"

namespace mlir::vitattn::cpu {

/// What all the query tiles of an attention kernel have in common.
struct AttentionShape {
  Int getBlockCount() const { return divideCeil(keys.end, blockSize); }
  /// False when all keys fit in one block, which needs no running state.
  bool isOnline() const { return !getBlockCount().is(1); }
  Interval getBlock(Int first) const {
    return {first, min(first + blockSize, keys.end), keys.total};
  }
  /// Returns `exp` with all its accuracy, and no headroom.
  Exponential getExactExp() const {
    return {.isBinary = exp.isBinary, .usesAVX512 = exp.usesAVX512};
  }
  /// Returns how many floats of state a query has.
  Int getStateRows() const;
  /// Returns a bound on that for a number of queries.
  ExtentSum getStateSize(int64_t queries) const;

  Interval keys, keyDepth, valueDepth;
  int64_t blockSize;
  bool returnsWeights;
  /// Turns a score, less the largest, into a weight.
  Exponential exp;
};

/// Returns the place of vector number `index` in a row of a tile's state.
Pointer getSlot(const Matrix &state, Int row, size_t index);

/// A tile of queries and its state in scratch memory. Each matrix has a column
/// for each query.
class QueryTile {
public:
  /// `state` is the tile's own. All tiles share the rows of `blockScores`.
  QueryTile(Builder &b, const AttentionShape &shape, ArrayRef<Span> vectors,
            const Matrix &state, const Matrix &blockScores);

  Vectors loadRow(const Matrix &row) const;
  /// Returns each query's largest score so far.
  Vectors getMaxima() const;
  /// Returns a matrix with a row for each key, of which `block`'s are valid.
  Matrix getScores(const Interval &block) const;

  void reset() const;

  /// Adds the exponentials of the block's scores to the sums. They go to
  /// `take`, with the key and the vector's number, and replace the scores if it
  /// is null or they are returned. Returns the factors that bring earlier sums
  /// to the new maxima.
  Vectors
  exponentiate(const Interval &block, const Vectors &maxima,
               function_ref<void(Vec, Int, size_t)> take = nullptr) const;

  /// Adds a block's `strips` to some rows of the output.
  void accumulate(const Span &rows, MutableArrayRef<Vectors> strips,
                  const Vectors &corrections) const;

  /// Returns what brings a block's exponentials to the final maximum.
  Vec getCorrection(const Interval &block, size_t v) const;

  ArrayRef<Span> vectors;
  /// The scaled queries, and the output before division by `sum`.
  Matrix queries, output;
  /// One row each: the sum of exponentials; the queries' `ColumnFactors` and
  /// their products with the keys' common direction, in a format; and their L1
  /// norms, if blocks may be skipped.
  Matrix sum, scales, starts, commonScores, norms;

private:
  Builder &b;
  const AttentionShape &shape;
  Matrix maximum;
  /// A row for each key of a block, or for every key if weights are returned.
  Matrix scores;
  /// With returned weights, the maximum that each block was computed against.
  Matrix blockMaxima;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_QUERYTILE_H
