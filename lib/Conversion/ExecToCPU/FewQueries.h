//===- FewQueries.h - Attention's products for a query or two ---*- C++ -*-===//
//
// With a query in each lane, a class token alone would leave the other lanes
// idle. Here the lanes run along a key or a value instead. The results have a
// query in each lane again, so that the softmax is the usual one.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_FEWQUERIES_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_FEWQUERIES_H

#include "MicroKernels/MicroKernel.h"

namespace mlir::vitattn::cpu {

/// The products of `count` queries, in f32.
class FewQueries {
public:
  FewQueries(emitter::Builder &b, int64_t count) : b(b), count(count) {}

  /// Returns the scores of some keys.
  Vectors multiplyKeys(const Matrix &keys, const Span &rows,
                       const Matrix &queries, Int firstQuery,
                       const Interval &depth, float scale) const;

  /// Sums a block of values by their weights, which have a row for each key.
  /// `take` gets each column's sums, and its number.
  void multiplyValues(const Matrix &values, const Interval &block,
                      const Matrix &weights, const Interval &columns,
                      function_ref<void(Vec, Int)> take) const;

private:
  /// Puts each query's value, which fills a vector, into that query's lane.
  Vec gather(function_ref<Vec(int64_t)> getValue) const;

  emitter::Builder &b;
  int64_t count;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_FEWQUERIES_H
