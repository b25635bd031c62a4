//===- MaskedBlock.h - Keys that no query attends to ------------*- C++ -*-===//
//
// A block of keys is skipped only where that cannot change a bit of the result:
// its keys and values are finite, and even the largest score that their sizes
// allow is masked so far below the query's maximum that its weight is 0.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_MASKEDBLOCK_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_MASKEDBLOCK_H

#include "Matrix.h"

namespace mlir::vitattn::cpu {

/// Tells whether tiles of queries may skip one block of keys.
class MaskedBlock {
public:
  /// Returns true if `body` only adds to a score or replaces it, so that a
  /// larger score never gives a smaller result.
  static bool isMask(Region &body);

  /// An operand with a row for each key, and its columns.
  struct Rows {
    const Matrix &matrix;
    const Interval &columns;
  };

  /// The `extras` of `body` have a row for each key too.
  MaskedBlock(Builder &b, Region &body, ArrayRef<Matrix> extras,
              const Interval &block, Rows keys, Rows values);

  /// Returns false if some queries may skip the block. Each has its L1 norm,
  /// after scaling, and its largest score so far.
  Bool mayCount(ArrayRef<Span> queries, const Vectors &norms,
                const Vectors &maxima) const;

private:
  /// Returns the keys' largest magnitude, or NaN if they or the values are not
  /// all finite.
  Vec findMagnitude() const;

  Builder &b;
  Region &body;
  ArrayRef<Matrix> extras;
  Interval block;
  Rows keys, values;
  /// Negative until a tile needs it.
  Variable magnitude;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_MASKEDBLOCK_H
