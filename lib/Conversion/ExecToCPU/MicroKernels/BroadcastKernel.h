//===- BroadcastKernel.h - Tiles from vector instructions -------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNELS_BROADCASTKERNEL_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNELS_BROADCASTKERNEL_H

#include "MicroKernel.h"

namespace mlir::vitattn::cpu {

/// In each step of the depth, loads the panel's vectors and multiplies them by
/// one broadcast word of each row. The sums stay in vector registers.
class BroadcastKernel : public MicroKernel {
public:
  explicit BroadcastKernel(exec::FormatAttr format) : format(format) {}
  Tile multiply(Builder &b, const TileProduct &product) const final;
  Vectors findPairStarts(Builder &b, const Matrix &panel, Int words,
                         int64_t vectorCount) const final;

protected:
  /// Adds the products of the entries in two vectors of words to `sum`, whose
  /// elements are f32, or integers of the format's sums. Bytes of `lhs` are
  /// unsigned.
  virtual Vec multiplyAdd(Vec lhs, Vec rhs, Vec sum) const = 0;

  /// Returns the same bits as a vector of another type.
  static Value reinterpret(Vec words, Type element);
  static Value add(Builder &b, Value lhs, Value rhs);
  /// Adds adjacent elements until `count` are left.
  static Value addAdjacent(Builder &b, Value terms, int64_t count);

  exec::FormatAttr format;

private:
  /// A variable for each vector of each row.
  using Sums = SmallVector<Variables, 8>;

  /// Adds one word of the depth to the sums.
  void step(const TileProduct &product, ArrayRef<Matrix> rows, const Sums &sums,
            Int k) const;
  /// Adds two words, with one multiplication for each sum. See
  /// `getPairedWords`.
  void stepInPairs(const TileProduct &product, ArrayRef<Matrix> rows,
                   const Sums &sums, Int first, Int second) const;
  /// Returns the sums as one f32 for each word.
  Vec finish(Vec sum) const;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNELS_BROADCASTKERNEL_H
