//===- QuantizedHeads.cpp - Attention in a format -------------------------===//

#include "QuantizedHeads.h"

#include "VectorMath.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

QuantizedHeads::QuantizedHeads(Pointer buffer, const HeadLayout &layout,
                               const MicroKernel &kernel, Int keyCount,
                               Int entry)
    : b(*buffer.builder), layout(layout), kernel(kernel), keyCount(keyCount),
      head(buffer + entry * divideCeil(keyCount, layout.keysPerBlock) *
                        layout.blockWords) {}

QuantizedHeads::Block QuantizedHeads::getBlock(Int firstKey) const {
  Pointer start = getStart(firstKey);
  Matrix scales(start, layout.valueStride);
  return {Matrix(start + layout.firstKey, layout.keyStride).transposed(),
          scales.from(2, 0),
          scales,
          scales.from(1, 0),
          start + layout.firstMagnitude,
          start + layout.firstShare,
          start + layout.firstScale,
          start + layout.firstStart};
}

void QuantizedHeads::prefetchNextBlock(Int firstKey, const Span &keys) const {
  int64_t perKey =
      llvm::divideCeilSigned(layout.blockWords, layout.keysPerBlock);
  Pointer part = getStart(firstKey + layout.keysPerBlock) +
                 (keys.begin - firstKey) * perKey;
  for (int64_t word = 0; word < keys.bound * perKey; word += kLineWords)
    (part + word).prefetch();
}

Vectors cpu::loadPairStarts(FormatAttr format, Pointer starts,
                            const Span &rows) {
  return llvm::map_to_vector<8>(
      llvm::seq(format.getPaired() ? rows.bound : 0),
      [&](int64_t row) { return (starts + rows[row]).loadSplat(); });
}

Vectors cpu::project(const Matrix &panel, const Interval &depth,
                     int64_t vectorCount, Pointer direction) {
  emitter::Builder &b = *direction.builder;
  Variables sums = createVariables(vectorCount, b.splat(0.0F));
  b.loop(0, depth.end, 1, [&](Int d) {
    for (auto [sum, x] :
         llvm::zip_equal(sums, panel.loadVectors(d, vectorCount)))
      sum.set(fma(x, (direction + d).loadSplat(), *sum));
  });
  return llvm::map_to_vector<8>(sums, std::mem_fn(&Variable::operator*));
}

/// Returns 0 for a key that is 0, huge or not finite.
Vectors QuantizedHeads::findInverseNorms(const Matrix &keys,
                                         const Span &rows) const {
  Variables sums = createVariables(rows.bound, b.splat(0.0F));
  b.forEachTile(
      b.getInterval(layout.keys.depth), b.getLanes(), [&](const Span &columns) {
        for (auto [sum, x] : llvm::zip_equal(sums, keys.load(rows, columns)))
          sum.add(keepLanes(x * x, columns.size, 0));
      });
  return llvm::map_to_vector<8>(sums, [&](const Variable &sum) {
    Vec square = reduceLanes(*sum, std::plus());
    return select(square > b.splat(kMinMagnitude), b.splat(1.0F) / sqrt(square),
                  b.splat(0.0F));
  });
}

/// Adds up the directions of a few keys from all over the sequence. A key's
/// length plays no part.
void QuantizedHeads::findDirection(const Matrix &keys,
                                   Pointer direction) const {
  constexpr int64_t kGroups = 4;
  Vec zero = b.splat(0.0F);
  Interval depth = b.getInterval(layout.keys.depth);
  b.loop(0, depth.end, b.getLanes(),
         [&](Int d) { (direction + d).store(zero.value); });
  b.rolledLoop(0, kGroups, 1, [&](Int group) {
    Int first = keyCount * group / kGroups;
    Span rows{first, min(exec::kRowGroup, keyCount - first), exec::kRowGroup};
    Vectors inverses = findInverseNorms(keys, rows);
    b.forEachTile(depth, b.getLanes(), [&](const Span &columns) {
      Vec sum = (direction + columns.begin).loadVector();
      for (auto [x, inverse] :
           llvm::zip_equal(keys.load(rows, columns), inverses))
        sum = sum + select(inverse > zero, x * inverse, zero);
      (direction + columns.begin).store(keepLanes(sum, columns.size, 0).value);
    });
  });
  Matrix row(direction, layout.firstKey - layout.firstDirection);
  Vec inverse = findInverseNorms(row, {}).front();
  b.loop(0, depth.end, b.getLanes(), [&](Int d) {
    (direction + d).store(((direction + d).loadVector() * inverse).value);
  });
}

/// Works with a key in each lane, which needs no reduction across lanes.
void QuantizedHeads::fillKeys(const Matrix &keys, const Matrix &values,
                              const Interval &range, Pointer direction,
                              Pointer scratch) const {
  // A key that is larger, or not finite, stays whole.
  constexpr float kMaxShare = 0x1p60F;
  FormatAttr format = layout.keys.format;
  Block block = getBlock(range.begin);
  Interval depth = b.getInterval(layout.keys.depth);
  int64_t width = exec::kKeyVectors * b.getLanes();
  Matrix rests(scratch, width);
  // Rotating both factors multiplies their product by the length of a run.
  Vec shrink = b.splat(1 / std::max(float(format.getRotation()), 1.0F));

  b.forEachColumnTile(range, width, [&](ArrayRef<Span> vectors) {
    int64_t count = llvm::size(vectors);
    Int first = vectors.front().begin - range.begin;
    packPanel(b, keys.transposed(), depth.total, vectors, rests);
    Vectors shares = project(rests, depth, count, direction);
    for (Vec &share : shares)
      share = select(b.splat(kMaxShare) > abs(share), share, b.splat(0.0F));
    Matrix(block.shares + first, width).storeVectors(0, shares);
    b.loop(0, depth.end, 1, [&](Int d) {
      Vectors row = rests.loadVectors(d, count);
      for (auto [x, share] : llvm::zip_equal(row, shares))
        x = fma(-share, (direction + d).loadSplat(), x) * shrink;
      rests.storeVectors(d, row);
      // The next keys, and these keys' values, arrive meanwhile.
      Span key{vectors.front().begin + d * width / depth.end};
      keys.prefetch(key + width, depth);
      values.prefetch(key, b.getInterval(layout.valueDepth));
    });
    rotateColumns(b, format, rests, layout.keys.depth, count);
    Matrix words = block.keys.transposed().from(0, first);
    ColumnFactors own = quantizeColumns(b, format, rests, depth, count, words,
                                        /*isUnsigned=*/format.hasBytes());
    Matrix(block.keyScales + first, width).storeVectors(0, own.scales);
    if (format.getPaired())
      Matrix(block.keyStarts + first, width)
          .storeVectors(
              0, kernel.findPairStarts(b, words, layout.keys.words, count));
  });
}

void QuantizedHeads::findMagnitudes(const Matrix &values,
                                    const Interval &range) const {
  // Not so small that a typical weight times it would be subnormal.
  constexpr float kLeastDivisor = 0x1p-60F;
  Vec infinity = b.splat(std::numeric_limits<float>::infinity());
  Pointer magnitudes = getBlock(range.begin).magnitudes;
  b.forEachTile(range, exec::kRowGroup, [&](const Span &rows) {
    Variables maxima = createVariables(rows.bound, b.splat(kLeastDivisor));
    b.forEachTile(b.getInterval(layout.valueDepth), b.getLanes(),
                  [&](const Span &columns) {
                    // An infinity spoils only its own column, through that
                    // column's scale.
                    for (auto [maximum, x] :
                         llvm::zip_equal(maxima, values.load(rows, columns))) {
                      Vec size = abs(keepLanes(x, columns.size, 0));
                      maximum.set(max(*maximum, select(infinity > size, size,
                                                       b.splat(0.0F))));
                    }
                  });
    for (auto [row, maximum] : llvm::enumerate(maxima))
      storeFirstLane(magnitudes + (rows[int64_t(row)] - range.begin),
                     getLargestLane(*maximum));
  });
}

void QuantizedHeads::fillValues(const Matrix &values, const Interval &range,
                                Pointer scratch, int64_t width) const {
  FormatAttr format = layout.keys.format;
  Block block = getBlock(range.begin);
  if (format.isInteger())
    findMagnitudes(values, range);
  Matrix exact = Matrix(scratch, width).from(0 - range.begin, 0);
  b.forEachColumnTile(
      b.getInterval(layout.valueDepth), width, [&](ArrayRef<Span> columns) {
        b.loop(range.begin, range.end, 1, [&](Int key) {
          Vec factor = b.splat(1.0F);
          if (format.isInteger())
            factor =
                factor / (block.magnitudes + (key - range.begin)).loadSplat();
          for (auto [v, vector] : llvm::enumerate(columns))
            exact.store({key}, getPanelVector(b, int64_t(v)),
                        {values.load({key}, vector).front() * factor});
        });
        Int first = columns.front().begin;
        Matrix words = block.values.from(0, first);
        int64_t count = llvm::size(columns);
        block.valueScales.from(0, first).storeVectors(
            0, quantizeColumns(b, format, exact, range, count, words).scales);
        if (format.getPaired())
          block.valueStarts.from(0, first).storeVectors(
              0, kernel.findPairStarts(b, words,
                                       divideCeil(range.end - range.begin,
                                                  layout.keys.entriesPerWord),
                                       count));
      });
}

void QuantizedHeads::fill(const Matrix &keys, const Matrix &values,
                          const Interval &range, Pointer scratch,
                          int64_t width) const {
  Pointer direction = getDirection(range.begin);
  findDirection(keys, direction);
  b.loop(range.begin, range.end, layout.keysPerBlock, [&](Int first) {
    Interval block{first, min(first + layout.keysPerBlock, range.end),
                   range.total};
    fillKeys(keys, values, block, direction, scratch);
    fillValues(values, block, scratch, width);
  });
}

QuantizedProbabilities::QuantizedProbabilities(
    emitter::Builder &b, FormatAttr format, QuantizedHeads::Block block,
    const Interval &keys, int64_t vectorCount, const Matrix &words)
    : b(b), format(format), block(std::move(block)), keys(keys),
      weights(words.from(0 - keys.begin, 0)), words(words),
      maxima(createVariables(vectorCount, b.splat(kMinMagnitude))),
      sums(createVariables(vectorCount, b.splat(0.0F))), scalings(vectorCount) {
}

void QuantizedProbabilities::add(Vec weight, Int key, size_t v) const {
  if (format.isInteger()) {
    weight = weight * (block.magnitudes + (key - keys.begin)).loadSplat();
    maxima[v].set(max(*maxima[v], weight));
    // `convert` takes bytes from the weights, and wider entries from their
    // running sum.
    if (!format.hasBytes()) {
      weight = *sums[v] + weight;
      sums[v].set(weight);
    }
  }
  weights.at(key, int64_t(v) * b.getLanes()).store(weight.value);
}

/// Returns words whose byte `i` is the integer part of `totals[i]` less that of
/// the total before. `earlier` holds the last call's integer parts.
static Vec packSteps(ArrayRef<Vec> totals, const Variable &earlier) {
  emitter::Builder &b = *totals.front().builder;
  int64_t count = kWordBytes * b.getLanes();
  auto cast = [&](Type type, Value bits) -> Value {
    return vector::BitCastOp::create(b, type, bits);
  };
  auto toBytes = [&](Vec words) {
    return cast(VectorType::get({count}, b.getI8Type()), toBits(words).value);
  };
  auto toWords = [&](Value bytes) {
    return fromBits({&b, cast(b.getVectorType(b.getI32Type()), bytes)});
  };
  // Takes the same places of each word, where 4 to 7 are those of `rhs`.
  auto pick = [&](Value lhs, Value rhs, std::array<int64_t, 4> places) {
    return shuffle(b, lhs, rhs, count, [&](int64_t byte) {
      int64_t place = places[byte % 4];
      return place / 4 * count + byte / 4 * 4 + place % 4;
    });
  };
  auto pair = [&](size_t first) {
    return pick(toBytes(totals[first]), toBytes(totals[first + 1]),
                {1, 5, 1, 5});
  };
  Value parts = pick(pair(0), pair(2), {0, 1, 6, 7});
  Value before = pick(toBytes(*earlier), parts, {3, 4, 5, 6});
  earlier.set(toWords(parts));
  return toWords(arith::SubIOp::create(b, parts, before));
}

void QuantizedProbabilities::convertToBytes() {
  // No step is negative, and rounding adds at most 1.
  constexpr float kLevels = 254;
  // From here until it doubles, a sum's second byte is its integer part.
  constexpr float kOrigin = 0x1p15F + 0.5F;
  static_assert(kLevels * exec::kMaxKeysInBytes < 0x1p15F);
  for (auto [scaling, largest] : llvm::zip_equal(scalings, maxima))
    scaling = {b.splat(kLevels) / *largest, *largest * b.splat(1 / kLevels)};
  Variables running = createVariables(llvm::size(scalings), b.splat(kOrigin)),
            earlier = createVariables(llvm::size(scalings), b.splat(0.0F));
  b.forEachTile(keys, kWordBytes, [&](const Span &group) {
    for (int64_t v : llvm::seq(llvm::size(scalings))) {
      Vectors totals = weights.load(group, getPanelVector(b, v));
      for (auto [place, total] : llvm::enumerate(totals)) {
        total =
            select(group.contains(int64_t(place)),
                   fma(total, scalings[v].factor, *running[v]), *running[v]);
        running[v].set(total);
      }
      totals.resize(kWordBytes, *running[v]);
      words.at((group.begin - keys.begin) / kWordBytes, v * b.getLanes())
          .store(packSteps(totals, earlier[v]).value);
    }
  });
}

void QuantizedProbabilities::convertToIntegers() {
  // Room for what a step gains by rounding at both ends.
  Vec margin = b.splat(1 + 0x1p-11F);
  // No weight is negative, so the squares' sum is at most the largest times the
  // sum. That saves a sweep.
  for (auto [scaling, largest, sum] : llvm::zip_equal(scalings, maxima, sums))
    scaling = Scaling::get(format, *largest * margin,
                           sqrt(*sum) * sqrt(*largest) * margin);
  Variables earlier =
      createVariables(llvm::size(scalings), toBits(b.splat(kRounder)));
  packColumns(b, format, weights, keys, llvm::size(scalings), words,
              [&](Vec sum, Int, int64_t v) {
                Vec total = toEntries(format, sum, scalings[v].factor);
                Vec step = apply<arith::SubIOp>(total, *earlier[v]);
                earlier[v].set(total);
                return step;
              });
}

// Beside one large weight, many small ones could all round the same way, even
// to 0, though together they count. So their running sum is rounded, and an
// integer is a step of that: each key's error goes to the next, and the total
// stays right.
void QuantizedProbabilities::convert(const MicroKernel &kernel) {
  int64_t count = llvm::size(scalings);
  if (format.hasBytes())
    convertToBytes();
  else if (format.isInteger())
    convertToIntegers();
  else
    packColumns(b, format, weights, keys, count, words,
                [&](Vec weight, Int, int64_t) {
                  return toEntries(format, weight, {});
                });
  if (format.getPaired())
    starts = kernel.findPairStarts(b, words, countWords(), count);
}

Tile QuantizedProbabilities::multiplyValues(const MicroKernel &kernel,
                                            const Span &rows) const {
  Matrix values = block.values.transposed();
  Vectors rowStarts = loadPairStarts(format, block.valueStarts.at(0, 0), rows);
  TileProduct product{values,
                      rows,
                      {0, countWords(), keys.total},
                      words,
                      llvm::size(scalings),
                      starts,
                      rowStarts};
  product.isPanelUnsigned = format.hasBytes();
  Tile strips = kernel.multiply(b, product);
  if (format.isInteger())
    for (auto [strip, scaling] : llvm::zip_equal(strips, scalings))
      for (auto [row, sum] : llvm::enumerate(strip))
        sum = sum * block.valueScales.at(0, rows[int64_t(row)]).loadSplat() *
              scaling.scale;
  return strips;
}
