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
#include "QuantizedRows.h"

namespace mlir::vitattn::cpu {

/// One head's keys and values, as `HeadLayout` has them.
class QuantizedHeads {
public:
  /// Rows count from the block's first key.
  struct Block {
    QuantizedRows keys;
    /// A row of words for each few keys, and one row with the columns' scales.
    Matrix values, valueScales;
    /// What each key's values were divided by.
    Pointer magnitudes;
    /// Each key's share of the direction, which is the same in all blocks.
    Pointer shares, direction;
  };

  /// Head number `entry` in a buffer that has `keyCount` keys for each.
  QuantizedHeads(Pointer buffer, const HeadLayout &layout, Int keyCount,
                 Int entry);

  /// Returns the block that starts at a key.
  Block getBlock(Int firstKey) const;

  /// Converts the given keys. `scratch` has a row of `width` for each, and
  /// room for a group of keys.
  void fill(const Block &block, const Matrix &keys, const Matrix &values,
            const Interval &range, const Matrix &scratch, int64_t width) const;

private:
  void findDirection(const Block &block, const Matrix &keys) const;
  /// Stores the shares, and leaves the rests in the first rows of `rests`.
  void splitKeys(const Block &block, const Matrix &keys, const Span &rows,
                 const Span &own, const Matrix &rests) const;
  /// Returns the sum over the depth of `term`, for each of `rows`. It takes a
  /// vector of a key and its first column.
  Vectors sumOverKeys(const Matrix &keys, const Span &rows,
                      function_ref<Vec(Vec, Int)> term) const;
  void findMagnitudes(const Block &block, const Matrix &values,
                      const Span &rows, const Span &own) const;

  emitter::Builder &b;
  HeadLayout layout;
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

  /// Must see every weight, in vector number `v`, before `convert`.
  void observe(Vec weight, Int key, size_t v) const;
  void convert(const Matrix &weights);
  /// Returns some rows of the transposed product.
  Tile multiplyValues(const MicroKernel &kernel, const Span &rows) const;

private:
  Vec weigh(Vec weight, Int key) const;

  emitter::Builder &b;
  FormatAttr format;
  QuantizedHeads::Block block;
  Interval keys;
  Matrix words;
  SmallVector<Variable, 4> maxima, sums;
  SmallVector<Scaling, 4> scalings;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZEDHEADS_H
