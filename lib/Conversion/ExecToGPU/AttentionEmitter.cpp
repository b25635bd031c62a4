//===- AttentionEmitter.cpp - Flash attention -----------------------------===//
//
// A block keeps a tile of queries in shared memory and its output in registers,
// while keys and values stream past. The scores never leave the registers: a
// product's result is already laid out as the next one's left factor. The last
// step is only as wide as the keys that are left, and it alone masks any.
//
// Returned weights are written once, complete. Their sums must be known by
// then, so if there is more than one step, a first sweep over the keys finds
// those. Computing the scores twice costs less than reading the weights back.
//
//===----------------------------------------------------------------------===//

#include "Product.h"
#include "Softmax.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;
using exec::Batch, exec::Rows, exec::Columns;

namespace {
/// What a sweep over the keys does with their scores.
struct Sweep {
  bool findsSums, multipliesValues;
};

class AttentionEmitter {
public:
  AttentionEmitter(ThreadBlock &b, exec::AttentionOp op, const Span &queries);

  /// Emits one batch entry, which is number `member` of those that are
  /// averaged.
  void emit(Int batch, Int member);

private:
  enum Operand : uint8_t { Query, Key, Value, FirstExtra };

  void storeWeights(RegisterTile weights, const Matrix &to, const Span &keys,
                    Int member);

  ThreadBlock &b;
  exec::AttentionOp op;
  exec::GPUTilingAttr tiling;
  Type factor;
  Span queries, keyDepth, valueDepth;
  SharedTile queryTile;
  RightFactor keyTile, valueTile;
  Pipeline pipeline;
};
} // namespace

AttentionEmitter::AttentionEmitter(ThreadBlock &b, exec::AttentionOp op,
                                   const Span &queries)
    : b(b), op(op), tiling(op.getTilingAttr()), factor(getFactorType(op)),
      queries(queries),
      keyDepth(ThreadBlock::getWhole(op.getKey()[Columns].getSize())),
      valueDepth(ThreadBlock::getWhole(op.getValue()[Columns].getSize())),
      queryTile(b, queries.bound, keyDepth.bound, factor),
      keyTile{
          {b, tiling.getColumns(), keyDepth.bound, factor, tiling.getStages()},
          /*rowsAreDepth=*/false},
      valueTile{{b, tiling.getColumns(), valueDepth.bound, factor,
                 tiling.getStages()},
                /*rowsAreDepth=*/true},
      pipeline(b, tiling.getStages(), getReader(b, factor, queries.bound)) {}

void AttentionEmitter::storeWeights(RegisterTile weights, const Matrix &to,
                                    const Span &keys, Int member) {
  if (int64_t heads = op.getAveragedHeads(); heads > 1) {
    RegisterTile earlier = weights;
    earlier.load(to, queries, keys);
    weights.transform([&](Vec weight, int64_t line, int64_t slot) {
      return fma(weight, b.splat(1 / float(heads)),
                 select(member < 1, b.splat(0.0F), earlier.at(line, slot)));
    });
  }
  weights.store(to, queries, keys);
}

void AttentionEmitter::emit(Int batch, Int member) {
  Matrices operands = getMatrices(b, b.getOperands(), op.getLayouts(), batch);
  size_t extraCount = op.getExtras().size();
  ArrayRef<Matrix> extras = ArrayRef(operands).slice(FirstExtra, extraCount);
  Extent keyCount = op.getKey()[Rows].getSize();
  int64_t width = tiling.getColumns();
  Int steps = divideCeil(b.evaluate(keyCount), width);
  bool returnsWeights = bool(op.getWeightsAttr());

  OnlineSoftmax softmax(b, op, queries.bound);
  TileVariable output(RegisterTile(b, queries.bound, valueDepth.bound));
  auto take = [&](Sweep sweep, const Span &keys, Int stage) {
    RegisterTile scores =
        multiplyAdd(b, queryTile, keyTile.atStage(stage),
                    RegisterTile(b, queries.bound, keys.bound));
    softmax.adjust(scores, extras, queries, keys);
    Scalars corrections = sweep.findsSums ? softmax.raise(scores) : Scalars();
    softmax.exponentiate(scores);
    if (sweep.findsSums)
      softmax.addToSums(scores);
    if (!sweep.multipliesValues)
      return;
    if (returnsWeights) {
      if (sweep.findsSums)
        softmax.finishSums();
      softmax.normalize(scores);
      storeWeights(scores, operands.back(), keys, member);
    }
    RegisterTile sum = steps.is(1)
                           ? RegisterTile(b, queries.bound, valueDepth.bound)
                           : *output;
    if (sweep.findsSums && !steps.is(1))
      sum.transform([&](Vec value, int64_t line, int64_t) {
        return value * corrections[line];
      });
    output.set(multiplyAdd(b, scores, valueTile.atStage(stage), sum));
  };

  auto run = [&](Sweep sweep) {
    auto fetch = [&](Int step, Int stage) {
      Span keys = b.getTile(keyCount, width, step);
      Transfers transfers{
          {keyTile.atStage(stage).tile, operands[Key], keys, keyDepth}};
      if (sweep.multipliesValues)
        transfers.push_back(
            {valueTile.atStage(stage).tile, operands[Value], keys, valueDepth});
      return transfers;
    };
    auto takeWhole = [&](Int step, Int stage) {
      take(sweep, {step * width, width, width}, stage);
    };
    auto takeRest = [&](Int step, Int stage) {
      Span keys = b.getTile(keyCount, width, step);
      if (keys.size.isConstant())
        keys.bound = GPU::pad(keys.size.getConstant());
      take(sweep, keys, stage);
    };
    Transfers resident;
    if (sweep.findsSums)
      resident.push_back({queryTile, operands[Query], queries, keyDepth});
    pipeline.run(steps, resident, fetch, takeWhole,
                 keyCount.getFactor() % width == 0 ? Pipeline::Compute()
                                                   : takeRest);
  };

  if (returnsWeights && !steps.is(1)) {
    run({.findsSums = true, .multipliesValues = false});
    softmax.finishSums();
    run({.findsSums = false, .multipliesValues = true});
  } else {
    run({.findsSums = true, .multipliesValues = true});
  }
  RegisterTile result = *output;
  if (!returnsWeights) {
    softmax.finishSums();
    result = softmax.normalizeOutput(output, operands[Value], valueDepth);
  }
  result.store(operands[FirstExtra + extraCount], queries, valueDepth);
}

void device::emitKernel(ThreadBlock &b, exec::AttentionOp op) {
  // Averaged heads go through one block in order, so their sum is the same in
  // every run.
  exec::GPUTilingAttr tiling = op.getTilingAttr();
  int64_t heads = op.getAveragedHeads();
  Shape shape = op.getQuery().getShape();
  auto spans = b.start(tiling.getWarps(), {{shape[Batch], heads},
                                           {shape[Rows], tiling.getRows()}});
  AttentionEmitter emitter(b, op, spans[Rows]);
  b.loop(0, heads, 1, [&](Int member) {
    emitter.emit(spans[Batch].begin + member, member);
  });
}
