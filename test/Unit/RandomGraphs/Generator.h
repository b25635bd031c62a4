//===- Generator.h - Seeded random graphs -----------------------*- C++ -*-===//
//
// A graph grows one step at a time, mostly on its latest tensor. A step is one
// op, or a pattern that some pass looks for, now and then with a flaw that must
// stop the pass. Any tensor on the way may get further users.
//
// Most values stay near 1 and away from poles, so that most results are
// sensitive to faults and not to rounding. To keep a seed's graph the same with
// every compiler, no call has two arguments that draw.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_TEST_UNIT_RANDOMGRAPHS_GENERATOR_H
#define VITATTN_TEST_UNIT_RANDOMGRAPHS_GENERATOR_H

#include "Harness.h"

namespace mlir::vitattn::test {

class Generator {
public:
  /// With `isWide`, sizes reach those from which a CPU quantizes.
  Generator(Random &random, bool isWide, bool allowsF16);
  Example generate();

private:
  /// The queries, keys and values, as `[batch, heads, tokens, head size]`.
  using Heads = std::array<Value, 3>;

  /// The ways in which real data differs from uniform noise.
  enum class Roughness : uint8_t {
    ConstantRows,
    CommonOffset,
    Subnormals,
    UnevenChannels
  };

  Value step(Value x);

  // Sizes and operands.
  int64_t drawSize();
  int64_t drawWidth();
  int64_t drawTokens();
  int64_t drawAxis(Value x);
  Extent maybeAtRunTime(StringRef name, int64_t size);
  Shape drawBroadcastShape(Shape shape);
  int64_t count(ArrayRef<Extent> shape) const;
  Type drawHalfType();
  Value convert(Value x, Type element);
  void roughen(Tensor &tensor, Roughness kind);
  Value createRoughInput(ArrayRef<Extent> shape);
  Value createInput(ArrayRef<Extent> shape, double deviation = 1);
  Value createOperand(ArrayRef<Extent> shape, double deviation = 1);
  Value define(const Tensor &values, ArrayRef<Extent> shape, Type element);
  Value createWeight(const Extent &rows, const Extent &columns);
  Value createPartner(Value x);
  /// Offers `x` to later steps and to the results.
  Value share(Value x);
  Value pickShared();

  // Layouts.cpp.
  Value rearrange(Value x);
  Value reshape(Value x);
  SmallVector<Value> split(Value x, int64_t axis, ArrayRef<int64_t> parts);

  // Arithmetic.cpp.
  Value compute(Value x);
  Value multiply(Value x);
  Value activate(Value x);
  Value combine(Value x);
  Value scale(Value x, float factor);
  Value project(Value x, const Extent &columns);
  Value applyGains(Value x);
  Value normalize(Value x);
  Value spellNorm(Value x);

  // Attention.cpp.
  Value encode(Value x);
  Value attend(Value x);
  Heads createHeads(Value x, bool areTokensFirst);
  Value createScores(Value queries, Value keys);
  Value changeScores(Value scores);
  Value mask(Value scores);
  Tensor drawMask(ArrayRef<int64_t> shape, bool mayHideRows);
  Value changeWeights(Value weights);
  Value summarize(Value weights);

  Random &random;
  bool isWide, allowsF16;
  /// If not 0, every size is this, so that no mix-up of axes breaks a shape.
  int64_t onlySize;
  /// One operand in this many is an argument rather than a constant.
  int64_t argumentOdds;
  /// Attention has several blocks of keys, and a mask.
  bool hasManyKeys;
  Model m;
  SmallVector<Value> shared, results;
};

} // namespace mlir::vitattn::test

#endif // VITATTN_TEST_UNIT_RANDOMGRAPHS_GENERATOR_H
