//===- AttentionEmitter.cpp - Fused attention -----------------------------===//
//
// The kernel works on transposed scores, with one query in each vector lane:
//
//   scores[key, query] = sum(K[key, d] * Q^T[d, query] for d)
//   O^T[e, query]      = sum(V^T[e, key] * weights[key, query] for key)
//
// Keys and values are then only ever broadcast, so they need no packing, and no
// lane is wasted on their count or on the head size. Softmax runs down the
// rows, with no reduction across lanes. Only a tile of queries and its results
// are transposed, once each.
//
// Keys come in blocks, with an online softmax: each query keeps its largest
// score so far, and scales its sums down when a block raises it.
//
// In a narrow format, a step of its own converts the keys and the values. A
// tile's queries and each block's weights are converted where they lie.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "MaskedBlock.h"
#include "MicroKernel.h"
#include "NarrowHeads.h"
#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;
using exec::kRowGroup;

namespace {
/// A tile of queries and its state in scratch memory. Each matrix has a column
/// for each query.
struct QueryTile {
  ArrayRef<Span> vectors;
  /// The scaled queries, and the output before division by `sum`.
  Matrix queries, output;
  /// One row each: the largest score so far, and the sum of exponentials.
  Matrix maximum, sum;
  /// A row for each key of a block, or for every key if weights are returned.
  Matrix scores;
  /// With returned weights, the maximum that each block was computed against.
  Matrix blockMaxima;
  /// In an integer format, one row with the queries' scales.
  Matrix scales;
  /// If blocks may be skipped, one row with the queries' L1 norms.
  Matrix norms;
};

class AttentionEmitter : public KernelEmitter {
public:
  AttentionEmitter(emitter::Builder &b, exec::AttentionOp op, const CPU &cpu);

  Int getScratchSize() const override {
    Int state = getStateRows() * schedule.getTaskColumns();
    return state + getBlockSize() * schedule.getTileColumns();
  }

private:
  enum Operand : uint8_t { Query, Key, Value, FirstExtra };

  void emitTask(const Task &task) const override;

  Int getPartCount() const override {
    return divideCeil(keys.end, getBlockSize());
  }
  Int getNarrowedEntrySize() const override {
    return format.isF32() ? 0 : getPartCount() * getHeads().getBlockFloats();
  }
  void emitPart(const Task &task, Int part) const override;
  NarrowHeads getHeads() const {
    return {b, format, getBlockSize(), keyDepth.total.getFactor(),
            valueDepth.total.getFactor()};
  }
  /// Returns the narrow form of the block of keys that starts at `first`.
  NarrowHeads::Block getNarrowBlock(const Task &task, Int first) const {
    return getHeads().getBlock(task.narrowed, first / getBlockSize());
  }
  Interval getKeyBlock(Int first) const {
    return {first, min(first + getBlockSize(), keys.end), keys.total};
  }

  /// Returns the body's operands, with a row for each key.
  SmallVector<Matrix, 0> getExtras(const Task &task) const {
    return llvm::map_to_vector<0>(
        ArrayRef(task.operands).slice(FirstExtra, extraCount),
        std::mem_fn(&Matrix::transposed));
  }

  int64_t getBlockSize() const { return schedule.getTaskRows(); }
  Int getStateRows() const;
  int64_t getTileRows(const QueryTile &tile) const;
  void forEachQueryTile(const Task &task,
                        function_ref<void(QueryTile)> callback) const;
  void forEachKeyBlock(function_ref<void(const Interval &)> callback) const;

  void start(const Task &task, const QueryTile &tile) const;
  void prefetchWeights(const Task &task, const QueryTile &tile,
                       const Span &keyRows) const;
  Vectors computeScores(const Task &task, const QueryTile &tile,
                        const Interval &block) const;
  SmallVector<Vectors, 4> multiplyKeys(const Task &task, const QueryTile &tile,
                                       const Interval &block,
                                       const Span &rows) const;
  Vectors exponentiate(const QueryTile &tile, const Interval &block,
                       const Vectors &maxima,
                       function_ref<void(Vec, Int, size_t)> observe) const;
  void accumulate(
      const QueryTile &tile, const Vectors &corrections,
      function_ref<SmallVector<Vectors, 4>(const Span &)> multiplyValues) const;
  void attend(const Task &task, const QueryTile &tile,
              const Interval &block) const;
  void finish(const Task &task, const QueryTile &tile) const;

  NumberFormat format;
  DotProduct dot;
  Interval keys, keyDepth, valueDepth;
  size_t extraCount;
  float scale;
  bool returnsWeights, zeroesNaNRows;
  /// False when all keys fit in one block, which needs no running state.
  bool isOnline;
  bool skipsBlocks;
};
} // namespace

/// Returns the place of vector number `index` in a row of a tile's state.
static Pointer getSlot(const Matrix &state, Int row, size_t index) {
  Pointer start = state.at(row, 0);
  return start + int64_t(index) * start.builder->getLanes();
}

static Vectors loadRow(const QueryTile &tile, const Matrix &state) {
  return llvm::map_to_vector<8>(llvm::seq(tile.vectors.size()), [&](size_t v) {
    return getSlot(state, 0, v).loadVector();
  });
}

/// The maximum starts here, not at minus infinity, so that a block of masked
/// keys gives exp(-inf - lowest) = 0 rather than NaN.
static Vec getLowest(emitter::Builder &b) {
  return b.splat(std::numeric_limits<float>::lowest());
}

AttentionEmitter::AttentionEmitter(emitter::Builder &b, exec::AttentionOp op,
                                   const CPU &cpu)
    : KernelEmitter(b, op, 1, op.getQuery()[exec::Rows].getSize(),
                    op.getAveragedHeads()),
      format(exec::getFactorType(op)), dot(format, cpu),
      keys(b.getInterval(op.getKey()[exec::Rows].getSize())),
      keyDepth(b.getInterval(op.getKey()[exec::Columns].getSize())),
      valueDepth(b.getInterval(op.getValue()[exec::Columns].getSize())),
      extraCount(op.getExtras().size()), scale(op.getScale().convertToFloat()),
      returnsWeights(op.getWeightsAttr()), zeroesNaNRows(op.getZeroNanRows()),
      isOnline(!divideCeil(keys.end, getBlockSize()).is(1)),
      skipsBlocks(isOnline && !returnsWeights && MaskedBlock::isMask(body)) {}

Int AttentionEmitter::getStateRows() const {
  Int rows = keyDepth.end + valueDepth.end + 4;
  return returnsWeights ? rows + keys.end + divideCeil(keys.end, getBlockSize())
                        : rows;
}

/// A narrow tile has registers for twice the rows.
int64_t AttentionEmitter::getTileRows(const QueryTile &tile) const {
  bool isNarrow =
      2 * llvm::size(tile.vectors) * b.getLanes() <= schedule.getTileColumns();
  return schedule.getTileRows() * (isNarrow ? 2 : 1);
}

void AttentionEmitter::forEachQueryTile(
    const Task &task, function_ref<void(QueryTile)> callback) const {
  int64_t width = schedule.getTileColumns();
  Matrix shared(task.scratch, width);
  b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> vectors) {
    Int query = vectors.front().begin - task.columns.begin;
    Int row = query / width * getStateRows() + getBlockSize();
    Matrix queries = shared.from(row, query % width);
    Matrix output = queries.from(keyDepth.end, 0);
    Matrix maximum = output.from(valueDepth.end, 0);
    Matrix scores = returnsWeights ? maximum.from(4, 0) : shared;
    callback({vectors, queries, output, maximum, maximum.from(1, 0), scores,
              scores.from(keys.end, 0), maximum.from(2, 0),
              maximum.from(3, 0)});
  });
}

void AttentionEmitter::forEachKeyBlock(
    function_ref<void(const Interval &)> callback) const {
  b.loop(0, keys.end, getBlockSize(),
         [&](Int first) { callback(getKeyBlock(first)); });
}

void AttentionEmitter::start(const Task &task, const QueryTile &tile) const {
  packPanel(b, task.operands[Query].transposed(), keyDepth.total, tile.vectors,
            tile.queries, [&](Vec query) { return query * b.splat(scale); });
  for (size_t v : llvm::seq(skipsBlocks ? tile.vectors.size() : 0)) {
    Variable norm(b.splat(0.0F));
    b.loop(0, keyDepth.end, 1, [&](Int d) {
      norm.set(*norm + abs(getSlot(tile.queries, d, v).loadVector()));
    });
    getSlot(tile.norms, 0, v).store((*norm).value);
  }
  if (!format.isF32())
    for (auto [v, own] :
         llvm::enumerate(narrowColumns(b, format, tile.queries, keyDepth,
                                       llvm::size(tile.vectors), tile.queries)))
      getSlot(tile.scales, 0, v).store(own.value);
  if (!isOnline)
    return;
  for (size_t v : llvm::seq(tile.vectors.size())) {
    getSlot(tile.maximum, 0, v).store(getLowest(b).value);
    getSlot(tile.sum, 0, v).store(b.splat(0.0F).value);
  }
  b.loop(0, valueDepth.end, 1, [&](Int e) {
    for (size_t v : llvm::seq(tile.vectors.size()))
      getSlot(tile.output, e, v).store(b.splat(0.0F).value);
  });
}

/// The weights are stored in one burst at the end. Fetching their cache lines
/// beforehand, as many with each tile as it has scores for, hides that wait.
void AttentionEmitter::prefetchWeights(const Task &task, const QueryTile &tile,
                                       const Span &keyRows) const {
  constexpr int64_t kLine = exec::kBufferAlignment / sizeof(float);
  int64_t width = llvm::size(tile.vectors) * b.getLanes();
  Int first = keyRows.begin * width / kLine;
  for (int64_t count :
       llvm::seq(llvm::divideCeilSigned(keyRows.bound * width, kLine))) {
    Int line = first + count;
    Int query = tile.vectors.front().begin + line % width;
    task.operands.back().at(query, line / width * kLine).prefetch();
  }
}

SmallVector<Vectors, 4> AttentionEmitter::multiplyKeys(const Task &task,
                                                       const QueryTile &tile,
                                                       const Interval &block,
                                                       const Span &rows) const {
  int64_t vectorCount = llvm::size(tile.vectors);
  if (format.isF32())
    return multiplyTile(b, dot, task.operands[Key], rows, keyDepth,
                        tile.queries, vectorCount);

  NarrowRows narrow = getNarrowBlock(task, block.begin).keys;
  Span own{rows.begin - block.begin, rows.size, rows.bound};
  Interval words = b.getInterval(format.getWords(keyDepth.total.getFactor()));
  SmallVector<Vectors, 4> strips = multiplyTile(
      b, dot, narrow.getWords(), own, words, tile.queries, vectorCount);
  if (format.isInteger())
    for (auto [v, strip] : llvm::enumerate(strips))
      for (auto [row, score] : llvm::enumerate(strip))
        score = score * getSlot(tile.scales, 0, v).loadVector() *
                narrow.loadScale(own[int64_t(row)], 0);
  return strips;
}

/// Stores the block's scores, and returns each query's largest so far.
Vectors AttentionEmitter::computeScores(const Task &task, const QueryTile &tile,
                                        const Interval &block) const {
  SmallVector<Variable, 4> maxima;
  for (Vec maximum : isOnline ? loadRow(tile, tile.maximum)
                              : Vectors(tile.vectors.size(), getLowest(b)))
    maxima.emplace_back(maximum);
  auto raise = [&](size_t v, const Vectors &scores) {
    for (Vec score : scores)
      maxima[v].set(max(*maxima[v], score));
  };

  SmallVector<Matrix, 0> extras = getExtras(task);
  bool hasDirectExtras =
      llvm::all_of(extras, std::mem_fn(&Matrix::hasVectorRows));

  b.forEachRowTile(block, getTileRows(tile), [&](const Span &rows) {
    if (returnsWeights)
      prefetchWeights(task, tile, rows);
    SmallVector<Vectors, 4> strips = multiplyKeys(task, tile, block, rows);
    for (auto [v, scores] : llvm::enumerate(strips)) {
      if (hasDirectExtras) {
        scores = applyBody(b, body, scores, extras, rows, tile.vectors[v]);
        raise(v, scores);
      }
      tile.scores.store(rows, getPanelVector(b, int64_t(v)), scores);
    }
  });

  // A bias that is row-major by query is read in groups that transpose well.
  if (!hasDirectExtras) {
    b.forEachTile(block, kRowGroup, [&](const Span &rows) {
      for (auto [v, queries] : llvm::enumerate(tile.vectors)) {
        Span slot = getPanelVector(b, int64_t(v));
        Vectors scores = applyBody(b, body, tile.scores.load(rows, slot),
                                   extras, rows, queries);
        tile.scores.store(rows, slot, scores);
        raise(v, scores);
      }
    });
  }
  return llvm::map_to_vector<8>(maxima, std::mem_fn(&Variable::operator*));
}

/// Replaces the block's scores by their exponentials and adds these to the
/// sums. Shows each to `observe`, with its key and its vector's number. Returns
/// the factors that bring earlier sums to the new maxima.
Vectors AttentionEmitter::exponentiate(
    const QueryTile &tile, const Interval &block, const Vectors &maxima,
    function_ref<void(Vec, Int, size_t)> observe) const {
  SmallVector<Variable, 4> sums;
  for (size_t v = 0; v < maxima.size(); ++v)
    sums.emplace_back(b.splat(0.0F));
  b.loop(block.begin, block.end, 1, [&](Int key) {
    for (auto [v, maximum, sum] : llvm::enumerate(maxima, sums)) {
      Pointer slot = getSlot(tile.scores, key, v);
      Vec weight = expOfNonPositive(slot.loadVector() - maximum,
                                    /*isRough=*/!format.isF32());
      slot.store(weight.value);
      sum.set(*sum + weight);
      if (observe)
        observe(weight, key, v);
    }
  });

  Vectors corrections;
  for (auto [v, maximum, blockSum] : llvm::enumerate(maxima, sums)) {
    Pointer sum = getSlot(tile.sum, 0, v);
    if (!isOnline) {
      sum.store((*blockSum).value);
      continue;
    }
    Pointer earlier = getSlot(tile.maximum, 0, v);
    corrections.push_back(expOfNonPositive(earlier.loadVector() - maximum));
    earlier.store(maximum.value);
    sum.store(fma(sum.loadVector(), corrections.back(), *blockSum).value);
    if (returnsWeights)
      getSlot(tile.blockMaxima, block.begin / getBlockSize(), v)
          .store(maximum.value);
  }
  return corrections;
}

void AttentionEmitter::accumulate(
    const QueryTile &tile, const Vectors &corrections,
    function_ref<SmallVector<Vectors, 4>(const Span &)> multiplyValues) const {
  b.forEachRowTile(valueDepth, getTileRows(tile), [&](const Span &rows) {
    SmallVector<Vectors, 4> strips = multiplyValues(rows);
    for (auto [v, strip] : llvm::enumerate(strips)) {
      Span slot = getPanelVector(b, int64_t(v));
      if (isOnline) {
        for (auto [sum, earlier] :
             llvm::zip_equal(strip, tile.output.load(rows, slot))) {
          // Keys behind a finite mask count fully until a real key arrives,
          // and huge values among them must not leave infinity times 0.
          Vec zero = b.splat(0.0F);
          sum = fma(body.empty() ? earlier
                                 : select(corrections[v] > zero, earlier, zero),
                    corrections[v], sum);
        }
      }
      tile.output.store(rows, slot, strip);
    }
  });
}

/// Takes one block of keys and values into a tile's output.
void AttentionEmitter::attend(const Task &task, const QueryTile &tile,
                              const Interval &block) const {
  int64_t vectorCount = llvm::size(tile.vectors);
  Vectors maxima = computeScores(task, tile, block);
  if (format.isF32())
    return accumulate(tile, exponentiate(tile, block, maxima, nullptr),
                      [&](const Span &rows) {
                        return multiplyTile(
                            b, dot, task.operands[Value].transposed(), rows,
                            block, tile.scores, vectorCount);
                      });

  NarrowWeights weights(b, format, getNarrowBlock(task, block.begin), block,
                        vectorCount,
                        Matrix(task.scratch, schedule.getTileColumns()));
  Vectors corrections =
      exponentiate(tile, block, maxima, [&](Vec weight, Int key, size_t v) {
        weights.observe(weight, key, v);
      });
  weights.convert(tile.scores);
  accumulate(tile, corrections, [&](const Span &rows) {
    return weights.multiplyValues(dot, rows);
  });
}

void AttentionEmitter::emitPart(const Task &task, Int part) const {
  Interval block = getKeyBlock(part * getBlockSize());
  getHeads().fill(getNarrowBlock(task, block.begin), task.operands[Key],
                  task.operands[Value], block,
                  Matrix(task.scratch, schedule.getTileColumns()),
                  schedule.getTileColumns());
}

/// Divides by the sums, and stores the results with a row for each query.
void AttentionEmitter::finish(const Task &task, const QueryTile &tile) const {
  ArrayRef<Matrix> results =
      ArrayRef(task.operands).drop_front(FirstExtra + extraCount);
  for (auto [v, queries] : llvm::enumerate(tile.vectors)) {
    Vec sum = getSlot(tile.sum, 0, v).loadVector();
    auto storeScaled = [&](const Matrix &from, const Interval &range,
                           Vec factor, const Matrix &result, bool isAveraged) {
      b.forEachTile(range, kRowGroup, [&](const Span &rows) {
        Vectors strip = from.load(rows, getPanelVector(b, int64_t(v)));
        for (Vec &value : strip) {
          value = value * factor;
          if (zeroesNaNRows)
            value = select(sum > b.splat(0.0F), value, b.splat(0.0F));
        }
        if (isAveraged)
          for (auto [value, earlier] :
               llvm::zip_equal(strip, result.transposed().load(rows, queries)))
            value = fma(value, b.splat(1 / float(groupSize)),
                        keepLanes(earlier, task.member * b.getLanes(), 0));
        result.transposed().store(rows, queries, strip);
      });
    };

    Vec inverse = b.splat(1.0F) / sum;
    storeScaled(tile.output, valueDepth, inverse, results.front(),
                /*isAveraged=*/false);
    if (!returnsWeights)
      continue;
    forEachKeyBlock([&](const Interval &block) {
      Vec factor = inverse;
      if (isOnline) {
        Vec used = getSlot(tile.blockMaxima, block.begin / getBlockSize(), v)
                       .loadVector();
        factor = factor * expOfNonPositive(
                              used - getSlot(tile.maximum, 0, v).loadVector());
      }
      storeScaled(tile.scores, block, factor, results.back(),
                  /*isAveraged=*/groupSize > 1);
    });
  }
}

void AttentionEmitter::emitTask(const Task &task) const {
  forEachQueryTile(task, [&](const QueryTile &tile) { start(task, tile); });
  SmallVector<Matrix, 0> extras = getExtras(task);
  forEachKeyBlock([&](const Interval &block) {
    MaskedBlock masked(b, body, extras, block, {task.operands[Key], keyDepth},
                       {task.operands[Value], valueDepth});
    forEachQueryTile(task, [&](QueryTile tile) {
      if (!returnsWeights)
        tile.scores = tile.scores.from(0 - block.begin, 0);
      Bool counts = !skipsBlocks ? true
                                 : masked.mayCount(tile.vectors,
                                                   loadRow(tile, tile.norms),
                                                   loadRow(tile, tile.maximum));
      b.when(counts, [&] { attend(task, tile, block); });
    });
  });
  forEachQueryTile(task, [&](const QueryTile &tile) { finish(task, tile); });
}

std::unique_ptr<KernelEmitter>
cpu::createEmitter(Builder &b, exec::AttentionOp op, const CPU &cpu) {
  return std::make_unique<AttentionEmitter>(b, op, cpu);
}
