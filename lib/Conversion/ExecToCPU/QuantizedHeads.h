//===- QuantizedHeads.h - Attention in a format -----------------*- C++ -*-===//
//
// Keys often have much in common, which would take most of their levels. So
// each is split into its share of one common direction, which stays in f32, and
// a rest, which is converted:
//
//   query . key = share * (query . direction) + query . rest
//
// That holds for any direction, and the rest is never longer than the key.
// Unlike a mean, it is therefore safe under every mask, and under a soft cap.
//
// In an integer format, each key's values are first divided by their largest,
// and its weights multiplied by that. One token with huge values then costs the
// others no accuracy unless it is attended to, and none at all if it is masked.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZEDHEADS_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZEDHEADS_H

#include "MicroKernels/MicroKernel.h"
#include "Quantization.h"

namespace mlir::vitattn::cpu {

/// Returns the product of `direction` with each column of a panel's first
/// vectors.
Vectors project(const Matrix &panel, const Interval &depth, int64_t vectorCount,
                Pointer direction);

/// Returns the starts of some rows of a left factor, or none if it has no
/// pairs.
Vectors loadPairStarts(FormatAttr format, Pointer starts, const Span &rows);

/// One head's keys and values, as `HeadLayout` has them.
class QuantizedHeads {
public:
  /// Keys count from the block's first.
  struct Block {
    /// A row of words for each key.
    Matrix keys;
    /// A row of words for each few keys, and one row each with the columns'
    /// scales and starts.
    Matrix values, valueScales, valueStarts;
    /// For each key: what its values were divided by, its share of the
    /// direction, and the scale and start of its rest.
    Pointer magnitudes, shares, keyScales, keyStarts;
  };

  /// Head number `entry` in a buffer that has `keyCount` keys for each.
  QuantizedHeads(Pointer buffer, const HeadLayout &layout,
                 const MicroKernel &kernel, Int keyCount, Int entry);

  /// Returns the block that starts at a key.
  Block getBlock(Int firstKey) const;
  /// Starts to fetch the part of the following block that is as large as `keys`
  /// are in theirs.
  void prefetchNextBlock(Int firstKey, const Span &keys) const;
  /// Each call of `fill` leaves the same direction in its first block.
  Pointer getDirection(Int firstKey = 0) const {
    return getStart(firstKey) + layout.firstDirection;
  }

  /// Converts whole blocks. `scratch` has room for `width` of the values of
  /// each key in a block, and for `kKeyVectors` of keys.
  void fill(const Matrix &keys, const Matrix &values, const Interval &range,
            Pointer scratch, int64_t width) const;

private:
  Pointer getStart(Int firstKey) const {
    return head + firstKey / layout.keysPerBlock * layout.blockWords;
  }
  Vectors findInverseNorms(const Matrix &keys, const Span &rows) const;
  void findDirection(const Matrix &keys, Pointer direction) const;
  void fillKeys(const Matrix &keys, const Matrix &values, const Interval &range,
                Pointer direction, Pointer scratch) const;
  void findMagnitudes(const Matrix &values, const Interval &range) const;
  void fillValues(const Matrix &values, const Interval &range, Pointer scratch,
                  int64_t width) const;

  emitter::Builder &b;
  HeadLayout layout;
  const MicroKernel &kernel;
  Int keyCount;
  Pointer head;
};

/// The softmax weights of one block of keys for a tile of queries, on their way
/// to a product with the block's values.
class QuantizedProbabilities {
public:
  QuantizedProbabilities(emitter::Builder &b, FormatAttr format,
                         QuantizedHeads::Block block, const Interval &keys,
                         int64_t vectorCount, const Matrix &words);

  /// Takes a key's weights for vector number `v`. `convert` needs them all.
  void add(Vec weight, Int key, size_t v) const;
  void convert(const MicroKernel &kernel);
  /// Returns some rows of the transposed product.
  Tile multiplyValues(const MicroKernel &kernel, const Span &rows) const;

private:
  Int countWords() const {
    return divideCeil(keys.end - keys.begin, 32 / format.getEntryBits());
  }
  void convertToBytes();
  void convertToIntegers();

  emitter::Builder &b;
  FormatAttr format;
  QuantizedHeads::Block block;
  Interval keys;
  /// The same memory: f32 by key until `convert`, and then words.
  Matrix weights, words;
  SmallVector<Variable, 4> maxima, sums;
  SmallVector<Scaling, 4> scalings;
  Vectors starts;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZEDHEADS_H
