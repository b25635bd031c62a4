//===- Judge.h - Tells faults from rounding ---------------------*- C++ -*-===//
//
// No fixed tolerance suits every graph: a result may be the small difference of
// large terms, or follow sharply peaked weights. So the judge measures how much
// rounding can do to the graph in hand. It interprets the graph several times
// with errors of the formats' size in each op's operands and results, and
// allows each element a multiple of the spread that those cause.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_TEST_UNIT_RANDOMGRAPHS_JUDGE_H
#define VITATTN_TEST_UNIT_RANDOMGRAPHS_JUDGE_H

#include "Harness.h"

namespace mlir::vitattn::test {

struct Judgement {
  /// The largest error of an element, as a multiple of what it is allowed.
  double excess = 0;
  /// For the result where it is largest, the mean allowance over the values'
  /// root mean square. Near 1, the judge could not have seen a fault.
  double looseness = 0;
};

Judgement judge(const Example &example, StringRef precision,
                ArrayRef<Tensor> actual);

} // namespace mlir::vitattn::test

#endif // VITATTN_TEST_UNIT_RANDOMGRAPHS_JUDGE_H
