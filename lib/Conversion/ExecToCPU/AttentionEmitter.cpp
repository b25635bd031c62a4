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
// In any format but f32, the keys and values arrive converted. A
// tile's queries and each block's weights are converted where they lie.
//
//===----------------------------------------------------------------------===//

#include "FewQueries.h"
#include "KernelEmitter.h"
#include "MaskedBlock.h"
#include "QuantizedHeads.h"
#include "QueryTile.h"
#include "VectorMath.h"

#include "vitattn/Conversion/Emitter/Statistics.h"

#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;
using exec::kRowGroup;

namespace {
class AttentionEmitter : public KernelEmitter {
public:
  AttentionEmitter(emitter::Builder &b, exec::AttentionOp op, const CPU &cpu);

  ExtentSum getScratchSize() const override {
    ExtentSum size = shape.getStateSize(schedule.getTaskColumns());
    return size += Extent(shape.blockSize * schedule.getTileColumns());
  }

private:
  enum Operand : uint8_t { Query, Key, Value, FirstExtra };

  void emitTask(const Task &task) const override;

  int64_t countKeyWords() const {
    return DepthLayout(format, shape.keyDepth.total.getFactor()).words;
  }
  QuantizedHeads getQuantizedHeads(const Task &task) const {
    HeadLayout layout(format, shape.blockSize, shape.keyDepth.total.getFactor(),
                      shape.valueDepth.total.getFactor());
    return {getWords(task, FirstExtra + extraCount), layout, *kernel,
            shape.keys.end, task.entry};
  }
  ArrayRef<Matrix> getResults(const Task &task) const {
    return ArrayRef(task.operands).take_back(shape.returnsWeights ? 2 : 1);
  }
  /// Returns the body's operands, with a row for each key.
  SmallVector<Matrix, 0> getExtras(const Task &task) const {
    return llvm::map_to_vector<0>(
        ArrayRef(task.operands).slice(FirstExtra, extraCount),
        std::mem_fn(&Matrix::transposed));
  }

  std::optional<FewQueries> findFewQueries(const QueryTile &tile) const;
  int64_t getTileRows(const QueryTile &tile) const;
  void forEachQueryTile(const Task &task,
                        function_ref<void(const QueryTile &)> callback) const;
  void forEachKeyBlock(function_ref<void(const Interval &)> callback) const;

  void start(const Task &task, const QueryTile &tile) const;
  void quantizeQueries(const Task &task, const QueryTile &tile) const;
  void prefetch(const Task &task, const QueryTile &tile, const Interval &block,
                const Span &keyRows) const;
  void prefetchWeights(const Task &task, const QueryTile &tile,
                       const Span &keyRows) const;
  Vectors computeScores(const Task &task, const QueryTile &tile,
                        const Interval &block) const;
  Tile multiplyKeys(const Task &task, const QueryTile &tile,
                    const Interval &block, const Span &rows) const;
  void scaleScores(const Task &task, const QueryTile &tile,
                   const Interval &block, const Span &rows, size_t v,
                   Vectors &scores) const;
  void attend(const Task &task, const QueryTile &tile,
              const Interval &block) const;
  void clearNaNRows(const Task &task, const QueryTile &tile, size_t v) const;
  void finish(const Task &task, const QueryTile &tile) const;

  FormatAttr format;
  std::unique_ptr<MicroKernel> kernel;
  AttentionShape shape;
  size_t extraCount;
  float scale;
  bool zeroesNaNRows, skipsBlocks;
};
} // namespace

static Exponential chooseExponential(exec::AttentionOp op, const CPU &cpu) {
  FormatAttr format = exec::getFactorFormat(op);
  int degree = format.hasBytes() ? 2 : 3;
  return {
      .degree = format.isF32() ? 5 : degree,
      .headroom = getWeightHeadroom(op.getKey()[exec::Rows].getSize()),
      // The queries' scale can change the base, unless a body needs the scores.
      .isBinary = !format.isF32() && op.getBody().empty(),
      .usesAVX512 =
          op.getScheduleAttr().getLanes() == 16 && cpu.has("avx512dq")};
}

AttentionEmitter::AttentionEmitter(emitter::Builder &b, exec::AttentionOp op,
                                   const CPU &cpu)
    : KernelEmitter(b, op, 1, op.getQuery()[exec::Rows].getSize(),
                    op.getAveragedHeads()),
      format(exec::getFactorFormat(op)),
      kernel(MicroKernel::choose(format, cpu, schedule.getLanes())),
      shape{b.getInterval(op.getKey()[exec::Rows].getSize()),
            b.getInterval(op.getKey()[exec::Columns].getSize()),
            b.getInterval(op.getValue()[exec::Columns].getSize()),
            schedule.getTaskRows(),
            bool(op.getWeightsAttr()),
            chooseExponential(op, cpu)},
      extraCount(op.getExtras().size()), scale(op.getScale().convertToFloat()),
      zeroesNaNRows(op.getZeroNanRows()),
      skipsBlocks(shape.isOnline() && !shape.returnsWeights &&
                  MaskedBlock::isMask(body)) {
  if (shape.exp.isBinary)
    scale *= std::numbers::log2e_v<float>;
}

/// Returns the products for a tile that would leave most lanes idle.
std::optional<FewQueries>
AttentionEmitter::findFewQueries(const QueryTile &tile) const {
  const Span &queries = tile.vectors.front();
  auto fillsVectors = [&](Operand operand) {
    return layouts[operand][exec::Columns].getRunLength(b.getLanes()) ==
           b.getLanes();
  };
  if (format.isF32() && 4 * queries.bound <= b.getLanes() &&
      fillsVectors(Key) && fillsVectors(Value))
    return FewQueries(b, queries.bound);
  return std::nullopt;
}

/// A tile of half the width has registers for twice the rows.
int64_t AttentionEmitter::getTileRows(const QueryTile &tile) const {
  bool isHalfWide =
      2 * llvm::size(tile.vectors) * b.getLanes() <= schedule.getTileColumns();
  return schedule.getTileRows() * (isHalfWide ? 2 : 1);
}

void AttentionEmitter::forEachQueryTile(
    const Task &task, function_ref<void(const QueryTile &)> callback) const {
  int64_t width = schedule.getTileColumns();
  Matrix shared(task.scratch, width);
  b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> vectors) {
    Int query = vectors.front().begin - task.columns.begin;
    Int row = query / width * shape.getStateRows() + shape.blockSize;
    callback({b, shape, vectors, shared.from(row, query % width), shared});
  });
}

void AttentionEmitter::forEachKeyBlock(
    function_ref<void(const Interval &)> callback) const {
  b.loop(0, shape.keys.end, shape.blockSize,
         [&](Int first) { callback(shape.getBlock(first)); });
}

void AttentionEmitter::start(const Task &task, const QueryTile &tile) const {
  packPanel(b, task.operands[Query].transposed(), shape.keyDepth.total,
            tile.vectors, tile.queries,
            [&](Vec query, Int) { return query * b.splat(scale); });
  for (size_t v : llvm::seq(skipsBlocks ? tile.vectors.size() : 0)) {
    Variable norm(b.splat(0.0F));
    b.loop(0, shape.keyDepth.end, 1, [&](Int d) {
      norm.set(*norm + abs(getSlot(tile.queries, d, v).loadVector()));
    });
    getSlot(tile.norms, 0, v).store((*norm).value);
  }
  if (!format.isF32())
    quantizeQueries(task, tile);
  tile.reset();
}

void AttentionEmitter::quantizeQueries(const Task &task,
                                       const QueryTile &tile) const {
  int64_t vectorCount = llvm::size(tile.vectors);
  tile.commonScores.storeVectors(
      0, project(tile.queries, shape.keyDepth, vectorCount,
                 getQuantizedHeads(task).getDirection()));
  rotateColumns(b, format, tile.queries, shape.keyDepth.total.getFactor(),
                vectorCount);
  ColumnFactors own = quantizeColumns(b, format, tile.queries, shape.keyDepth,
                                      vectorCount, tile.queries);
  if (format.getPaired())
    own.starts =
        kernel->findPairStarts(b, tile.queries, countKeyWords(), vectorCount);
  tile.scales.storeVectors(0, own.scales);
  tile.starts.storeVectors(0, own.starts);
}

/// Another core has written or last read most of what a task touches. So each
/// tile of scores fetches a little of what is needed later. Past a head's last
/// row, that is usually the next head.
void AttentionEmitter::prefetch(const Task &task, const QueryTile &tile,
                                const Interval &block,
                                const Span &keyRows) const {
  int64_t width = schedule.getTileColumns();
  Int place = tile.vectors.front().begin - task.columns.begin;
  b.when(place < 1, [&] {
    if (!format.isF32())
      return getQuantizedHeads(task).prefetchNextBlock(block.begin, keyRows);
    task.operands[Value].prefetch(keyRows, shape.valueDepth);
    task.operands[Key].prefetch(keyRows + (block.end - block.begin),
                                shape.keyDepth);
  });

  int64_t steps = llvm::divideCeilSigned(shape.keys.total.estimate(width),
                                         getTileRows(tile));
  int64_t count = llvm::divideCeilSigned(width, steps);
  Span queries{keyRows.begin / keyRows.bound * count, count, count};
  b.when(queries.begin < width, [&] {
    task.operands[Query].prefetch(queries + (task.columns.end + place),
                                  shape.keyDepth);
    getResults(task).front().prefetch(queries + tile.vectors.front().begin,
                                      shape.valueDepth);
  });
  if (shape.returnsWeights)
    prefetchWeights(task, tile, keyRows);
}

/// The weights are stored in one burst at the end. Fetching their cache lines
/// beforehand, as many with each tile as it has scores for, hides that wait.
void AttentionEmitter::prefetchWeights(const Task &task, const QueryTile &tile,
                                       const Span &keyRows) const {
  int64_t width = llvm::size(tile.vectors) * b.getLanes();
  Int first = keyRows.begin * width / kLineWords;
  for (int64_t count :
       llvm::seq(llvm::divideCeilSigned(keyRows.bound * width, kLineWords))) {
    Int line = first + count;
    Int query = tile.vectors.front().begin + line % width;
    task.operands.back().at(query, line / width * kLineWords).prefetch();
  }
}

Tile AttentionEmitter::multiplyKeys(const Task &task, const QueryTile &tile,
                                    const Interval &block,
                                    const Span &rows) const {
  int64_t vectorCount = llvm::size(tile.vectors);
  if (std::optional<FewQueries> few = findFewQueries(tile))
    return {few->multiplyKeys(task.operands[Key], rows, task.operands[Query],
                              tile.vectors.front().begin, shape.keyDepth,
                              scale)};
  if (format.isF32())
    return kernel->multiply(b, {task.operands[Key], rows, shape.keyDepth,
                                tile.queries, vectorCount});

  QuantizedHeads::Block converted =
      getQuantizedHeads(task).getBlock(block.begin);
  Span own{rows.begin - block.begin, rows.size, rows.bound};
  Vectors starts = format.hasBytes() || format.getPaired()
                       ? tile.loadRow(tile.starts)
                       : Vectors();
  return kernel->multiply(b,
                          {converted.keys, own, b.getInterval(countKeyWords()),
                           tile.queries, vectorCount, starts,
                           loadPairStarts(format, converted.keyStarts, own)});
}

/// Turns the sums that `multiplyKeys` gave for vector number `v` into scores.
void AttentionEmitter::scaleScores(const Task &task, const QueryTile &tile,
                                   const Interval &block, const Span &rows,
                                   size_t v, Vectors &scores) const {
  if (format.isF32())
    return;
  QuantizedHeads::Block converted =
      getQuantizedHeads(task).getBlock(block.begin);
  for (auto [row, score] : llvm::enumerate(scores)) {
    Int key = rows[int64_t(row)] - block.begin;
    if (format.isInteger())
      score = score * getSlot(tile.scales, 0, v).loadVector() *
              (converted.keyScales + key).loadSplat();
    score = fma((converted.shares + key).loadSplat(),
                getSlot(tile.commonScores, 0, v).loadVector(), score);
  }
}

/// Stores the block's scores, and returns each query's largest so far.
Vectors AttentionEmitter::computeScores(const Task &task, const QueryTile &tile,
                                        const Interval &block) const {
  SmallVector<Variable, 4> maxima;
  Matrix stored = tile.getScores(block);
  for (Vec maximum : tile.getMaxima())
    maxima.emplace_back(maximum);
  auto raise = [&](size_t v, const Vectors &scores) {
    for (Vec score : scores)
      maxima[v].set(max(*maxima[v], score));
  };

  SmallVector<Matrix, 0> extras = getExtras(task);
  bool hasDirectExtras =
      llvm::all_of(extras, std::mem_fn(&Matrix::hasVectorRows));

  b.forEachRowTile(block, getTileRows(tile), [&](const Span &rows) {
    prefetch(task, tile, block, rows);
    Tile strips = multiplyKeys(task, tile, block, rows);
    for (auto [v, scores] : llvm::enumerate(strips)) {
      scaleScores(task, tile, block, rows, v, scores);
      if (hasDirectExtras) {
        scores = applyBody(b, body, scores, extras, rows, tile.vectors[v]);
        raise(v, scores);
      }
      stored.store(rows, getPanelVector(b, int64_t(v)), scores);
    }
  });

  // A bias that is row-major by query is read in groups that transpose well.
  if (!hasDirectExtras) {
    b.forEachTile(block, kRowGroup, [&](const Span &rows) {
      for (auto [v, queries] : llvm::enumerate(tile.vectors)) {
        Span slot = getPanelVector(b, int64_t(v));
        Vectors scores =
            applyBody(b, body, stored.load(rows, slot), extras, rows, queries);
        stored.store(rows, slot, scores);
        raise(v, scores);
      }
    });
  }
  return llvm::map_to_vector<8>(maxima, std::mem_fn(&Variable::operator*));
}

/// Takes one block of keys and values into a tile's output.
void AttentionEmitter::attend(const Task &task, const QueryTile &tile,
                              const Interval &block) const {
  int64_t vectorCount = llvm::size(tile.vectors);
  Vectors maxima = computeScores(task, tile, block);
  auto accumulate = [&](const Vectors &corrections, auto multiplyValues) {
    b.forEachRowTile(shape.valueDepth, getTileRows(tile),
                     [&](const Span &rows) {
                       Tile strips = multiplyValues(rows);
                       tile.accumulate(rows, strips, corrections);
                     });
  };
  if (format.isF32()) {
    Vectors corrections = tile.exponentiate(block, maxima);
    const Matrix &values = task.operands[Value];
    if (std::optional<FewQueries> few = findFewQueries(tile))
      return few->multiplyValues(values, block, tile.getScores(block),
                                 shape.valueDepth, [&](Vec sums, Int column) {
                                   Vectors strip{sums};
                                   tile.accumulate({column}, strip,
                                                   corrections);
                                 });
    return accumulate(corrections, [&](const Span &rows) {
      return kernel->multiply(b, {values.transposed(), rows, block,
                                  tile.getScores(block), vectorCount});
    });
  }

  QuantizedProbabilities weights(
      b, format, getQuantizedHeads(task).getBlock(block.begin), block,
      vectorCount, Matrix(task.scratch, schedule.getTileColumns()));
  Vectors corrections =
      tile.exponentiate(block, maxima, [&](Vec weight, Int key, size_t v) {
        weights.add(weight, key, v);
      });
  weights.convert(*kernel);
  accumulate(corrections, [&](const Span &rows) {
    return weights.multiplyValues(*kernel, rows);
  });
}

/// Where a vector of queries has weights of NaN, makes its output that of zero
/// weights. That is 0, but NaN in each column whose values are not all finite.
void AttentionEmitter::clearNaNRows(const Task &task, const QueryTile &tile,
                                    size_t v) const {
  Vec hasNaNs = isNaN(getSlot(tile.sum, 0, v).loadVector());
  b.when(holdsInAnyLane(hasNaNs), [&] {
    b.rolledLoop(0, shape.valueDepth.end, 1, [&](Int e) {
      Variable sum(b.splat(0.0F));
      b.rolledLoop(0, shape.keys.end, 1, [&](Int key) {
        sum.add(task.operands[Value].at(key, e).loadSplat() * b.splat(0.0F));
      });
      Pointer slot = getSlot(tile.output, e, v);
      slot.store(select(hasNaNs, *sum, slot.loadVector()).value);
    });
  });
}

/// Divides by the sums, and stores the results with a row for each query.
void AttentionEmitter::finish(const Task &task, const QueryTile &tile) const {
  ArrayRef<Matrix> results = getResults(task);
  for (auto [v, queries] : llvm::enumerate(tile.vectors)) {
    Vec sum = getSlot(tile.sum, 0, v).loadVector(), zero = b.splat(0.0F);
    Vec inverse = b.splat(1.0F) / sum;
    auto storeScaled = [&](const Matrix &from, const Interval &range,
                           function_ref<Vec(Vec)> scale, const Matrix &result,
                           bool isAveraged) {
      forEachSquare(b, range, [&](const Span &rows) {
        Vectors strip = from.load(rows, getPanelVector(b, int64_t(v)));
        llvm::transform(strip, strip.begin(), scale);
        if (isAveraged)
          for (auto [value, earlier] :
               llvm::zip_equal(strip, result.transposed().load(rows, queries)))
            value = fma(value, b.splat(1 / float(groupSize)),
                        keepLanes(earlier, task.member * b.getLanes(), 0));
        result.transposed().store(rows, queries, strip);
      });
    };

    if (zeroesNaNRows) {
      clearNaNRows(task, tile, v);
      inverse = select(sum > zero, inverse, zero);
    }
    storeScaled(
        tile.output, shape.valueDepth, [&](Vec x) { return x * inverse; },
        results.front(), /*isAveraged=*/false);
    if (!shape.returnsWeights)
      continue;
    forEachKeyBlock([&](const Interval &block) {
      Vec factor =
          shape.isOnline() ? inverse * tile.getCorrection(block, v) : inverse;
      auto toWeight = [&](Vec x) {
        return zeroesNaNRows ? select(sum > zero, x * factor, zero)
                             : x * factor;
      };
      storeScaled(tile.getScores(block), block, toWeight, results.back(),
                  /*isAveraged=*/groupSize > 1);
    });
  }
}

void AttentionEmitter::emitTask(const Task &task) const {
  forEachQueryTile(task, [&](const QueryTile &tile) { start(task, tile); });
  SmallVector<Matrix, 0> extras = getExtras(task);
  forEachKeyBlock([&](const Interval &block) {
    MaskedBlock masked(b, body, extras, block,
                       {task.operands[Key], shape.keyDepth},
                       {task.operands[Value], shape.valueDepth});
    forEachQueryTile(task, [&](const QueryTile &tile) {
      Bool counts =
          !skipsBlocks ? true
                       : masked.mayCount(tile.vectors, tile.loadRow(tile.norms),
                                         tile.getMaxima());
      b.when(counts, [&] { attend(task, tile, block); });
    });
  });
  forEachQueryTile(task, [&](const QueryTile &tile) { finish(task, tile); });
}

std::unique_ptr<KernelEmitter>
cpu::createEmitter(Builder &b, exec::AttentionOp op, const CPU &cpu) {
  return std::make_unique<AttentionEmitter>(b, op, cpu);
}
