//===- Statistics.h - Means and norms without cancellation ------*- C++ -*-===//
//
// A mean in f32 is off by up to half a unit in the last place of the row's
// common offset. That can be more than the row's whole spread, and a layer
// norm then magnifies it to 1. These formulas work on differences, which are
// exact there.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_CONVERSION_EMITTER_STATISTICS_H
#define VITATTN_CONVERSION_EMITTER_STATISTICS_H

#include "vitattn/Conversion/Emitter/Builder.h"

namespace mlir::vitattn::emitter {

/// Returns the better of two forms of a row's mean: the `plain` one, and the
/// row's `first` element plus the mean of the differences from it. The second
/// wins under a large offset, and is exact for a constant row.
Vec chooseMean(Vec plain, Vec first, Vec meanFromFirst);

/// Maps the elements of one row to their layer norm.
class Normalizer {
public:
  /// `centre` is near the mean, and equal to it for a constant row. `mean` and
  /// `meanSquare` are those of the differences from `centre`, so `mean` holds
  /// what its rounding lost. For the RMS form, `centre` and `mean` are 0.
  Normalizer(Vec centre, Vec mean, Vec meanSquare, float epsilon);

  Vec operator()(Vec x) const { return fma(x - centre, factor, shift); }

private:
  Vec centre, factor, shift;
};

/// Attention sums its weighted values before it divides by the weights' sum.
/// Returns `n` such that, with each weight scaled by 2^-n, no sum over `keys`
/// finite values can overflow.
int getWeightHeadroom(const Extent &keys);

} // namespace mlir::vitattn::emitter

#endif // VITATTN_CONVERSION_EMITTER_STATISTICS_H
