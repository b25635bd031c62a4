//===- NarrowHeads.h - Attention in a narrow format -------------*- C++ -*-===//
//
// In an integer format, each key's values are first divided by their largest,
// and its weights multiplied by that. One token with huge values then costs the
// others no accuracy unless it is attended to, and none at all if it is masked.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_NARROWHEADS_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_NARROWHEADS_H

#include "DotProduct.h"
#include "Narrowing.h"

namespace mlir::vitattn::cpu {

/// Where the narrow keys and values of a head lie, block after block.
class NarrowHeads {
public:
  /// Rows count from the block's first key.
  struct Block {
    NarrowRows keys;
    /// A row for each pair of keys, and one row with the columns' scales.
    Matrix values, valueScales;
    /// What each key's values were divided by.
    Pointer magnitudes;
  };

  NarrowHeads(emitter::Builder &b, NumberFormat format, int64_t blockSize,
              int64_t keyDepth, int64_t valueDepth);

  int64_t getBlockFloats() const;
  Block getBlock(Pointer head, Int index) const;

  /// Converts the given keys. `scratch` has a row of `width` for each.
  void fill(const Block &block, const Matrix &keys, const Matrix &values,
            const Interval &range, const Matrix &scratch, int64_t width) const;

private:
  void findMagnitudes(const Block &block, const Matrix &values,
                      const Span &rows, const Span &own) const;

  emitter::Builder &b;
  NumberFormat format;
  int64_t blockSize, keyDepth, valueDepth, valueStride;
};

/// The weights of one block of keys for a tile of queries, on their way to a
/// product with the block's values.
class NarrowWeights {
public:
  NarrowWeights(emitter::Builder &b, NumberFormat format,
                NarrowHeads::Block block, const Interval &keys,
                int64_t vectorCount, const Matrix &words);

  /// Must see every weight, in vector number `v`, before `convert`.
  void observe(Vec weight, Int key, size_t v) const;
  void convert(const Matrix &weights);
  /// Returns some rows of the transposed product.
  SmallVector<Vectors, 4> multiplyValues(const DotProduct &dot,
                                         const Span &rows) const;

private:
  Vec weigh(Vec weight, Int key) const;

  emitter::Builder &b;
  NumberFormat format;
  NarrowHeads::Block block;
  Interval keys;
  Matrix words;
  SmallVector<Variable, 4> maxima, sums;
  SmallVector<Scaling, 4> scalings;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_NARROWHEADS_H
