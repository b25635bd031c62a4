//===- QuantizedRows.cpp - The left factor in a format --------------------===//

#include "QuantizedRows.h"

#include "VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

QuantizedRows::QuantizedRows(Pointer base, const RowLayout &layout,
                             Int rowCount)
    : b(*base.builder), layout(layout),
      secondTerms(layout.format.isInteger() ? rowCount * layout.stride : 0),
      words(base, layout.stride) {}

Vectors QuantizedRows::loadStarts(const Span &rows, Int block, Int term) const {
  Vectors starts;
  for (int64_t row : llvm::seq(layout.format.getPaired() ? rows.bound : 0))
    starts.push_back(getStart(rows[row], block, term).loadSplat());
  return starts;
}

Int QuantizedRows::countTerms(const Span &rows, Int block) const {
  // No scale is negative, so their bits add up to 0 only if all are 0.
  Int bits;
  for (int64_t row : llvm::seq(rows.bound)) {
    Value scale = getScale(rows[row], block, 1).load(b.getI32Type());
    bits = bits + Int(b, arith::ExtUIOp::create(b, b.getI64Type(), scale));
  }
  return select(0 < bits, 2, 1);
}

/// Returns the entries in the longest block, in whole vectors of any CPU.
static int64_t getBlockRoom(const RowLayout &layout) {
  return std::min(layout.blockLength,
                  int64_t(llvm::alignTo(layout.paddedDepth, 16)));
}

int64_t QuantizedRows::getScratchSize(const RowLayout &layout,
                                      int64_t rowCount) {
  if (layout.format.getRotation() == 0)
    return 0;
  return std::min(rowCount, layout.getRowsAtOnce()) * getBlockRoom(layout);
}

/// The Hadamard transform of all the lanes of `run`, with no normalisation.
static void rotate(MutableArrayRef<Vec> run) {
  emitter::Builder &b = *run.front().builder;
  for (int64_t distance = 1; distance < b.getLanes(); distance *= 2) {
    auto lanes =
        llvm::map_to_vector(llvm::seq(b.getLanes()), [&](int64_t lane) {
          return lane & distance ? -1.0F : 1.0F;
        });
    Vec signs{&b, arith::ConstantOp::create(b, b.getF32VectorAttr(lanes))};
    for (Vec &x : run)
      x = fma(x, signs, swapLanes(x, distance));
  }
  rotateVectors(run);
}

/// Converts one block of a few rows.
class QuantizedRows::BlockWriter {
public:
  BlockWriter(const QuantizedRows &to, Source source, const Span &rows,
              Int first, Pointer scratch)
      : b(to.b), to(to), format(to.layout.format), source(source), rows(rows),
        block(first / getBlockRoom(to.layout)),
        columns{first, min(first + getBlockRoom(to.layout), to.layout.depth),
                to.layout.depth},
        padded{first,
               min(first + getBlockRoom(to.layout), to.layout.paddedDepth),
               to.layout.paddedDepth} {
    if (format.getRotation() > 0)
      rotated = Matrix(scratch, getBlockRoom(to.layout)).from(0, 0 - first);
  }

  void write();

private:
  /// Visits each row's columns in groups that fill a vector of words.
  void forEachGroup(function_ref<void(int64_t, const Span &)> visit) const;
  Vectors loadSource(int64_t row, const Span &span) const;
  /// Returns the values to round, which may have been rotated.
  Vectors loadValues(int64_t row, const Span &group) const;
  /// Fills `rotated`, and shows each run with its row.
  void rotateRuns(function_ref<void(ArrayRef<Vec>, size_t)> take) const;

  Vec countFine(ArrayRef<Vec> values, Vec scale) const;
  Vec isCoarse(const Scaling &scaling, Vec fineCounts) const;
  void storeEntries(Vectors entries, int64_t row, Int column,
                    int64_t term) const;
  void pairEntries(int64_t term) const;
  Pointer getEntries(int64_t row, Int column, int64_t term) const {
    return to.getWords(term).at(rows[row], column / to.layout.entriesPerWord);
  }
  Type getEntriesType() const {
    return b.getVectorType(b.getIntegerType(format.getEntryBits()));
  }

  emitter::Builder &b;
  const QuantizedRows &to;
  FormatAttr format;
  Source source;
  Span rows;
  Int block;
  Interval columns, padded;
  std::optional<Matrix> rotated;
};

void QuantizedRows::BlockWriter::forEachGroup(
    function_ref<void(int64_t, const Span &)> visit) const {
  int64_t width =
      std::gcd(to.layout.entriesPerWord * b.getLanes(), to.layout.blockLength);
  b.forEachTile(columns, width, [&](const Span &group) {
    for (int64_t row : llvm::seq(rows.bound))
      visit(row, group);
  });
}

Vectors QuantizedRows::BlockWriter::loadSource(int64_t row,
                                               const Span &span) const {
  int64_t lanes = b.getLanes();
  Vectors values;
  for (int64_t first = 0; first < span.bound; first += lanes) {
    int64_t size = std::min(lanes, span.bound - first);
    values.push_back(keepLanes(
        source(rows[row], {span.begin + first, size, size, lanes}), size, 0));
  }
  return values;
}

Vectors QuantizedRows::BlockWriter::loadValues(int64_t row,
                                               const Span &group) const {
  if (!rotated)
    return loadSource(row, group);
  // The last group takes the padding with it.
  auto size = int64_t(llvm::alignTo(group.bound, kLineWords));
  return rotated->from(0, group.begin).loadVectors(row, size / b.getLanes());
}

void QuantizedRows::BlockWriter::rotateRuns(
    function_ref<void(ArrayRef<Vec>, size_t)> take) const {
  b.forEachTile(columns, format.getRotation(), [&](const Span &run) {
    for (int64_t row : llvm::seq(rows.bound)) {
      Vectors values = loadSource(row, run);
      values.resize(format.getRotation() / b.getLanes(), b.splat(0.0F));
      rotate(values);
      rotated->from(0, run.begin).storeVectors(row, values);
      take(values, row);
    }
  });
}

/// Joins the low `bits` of each part of twice that size in two vectors.
static Vec joinLowHalves(Vec lhs, Vec rhs, unsigned bits) {
  emitter::Builder &b = *lhs.builder;
  int64_t count = b.getLanes() * 32 / bits;
  auto split = [&](Vec words) -> Value {
    return LLVM::BitcastOp::create(
        b, VectorType::get({count}, b.getIntegerType(bits)), words.value);
  };
  return {&b, shuffle(b, split(lhs), split(rhs), count,
                      [](int64_t part) { return 2 * part; })};
}

void QuantizedRows::BlockWriter::storeEntries(Vectors entries, int64_t row,
                                              Int column, int64_t term) const {
  if (format.isInteger() && llvm::size(entries) == to.layout.entriesPerWord) {
    Vec words = joinLowHalves(entries[0], entries[1], 16);
    if (format.hasBytes())
      words =
          joinLowHalves(words, joinLowHalves(entries[2], entries[3], 16), 8);
    return getEntries(row, column, term).store(words.value);
  }
  for (auto [v, x] : llvm::enumerate(entries))
    getEntries(row, column + int64_t(v) * b.getLanes(), term)
        .store(arith::TruncIOp::create(b, getEntriesType(), x.value));
}

/// Counts the values that reach a few hundred units.
Vec QuantizedRows::BlockWriter::countFine(ArrayRef<Vec> values,
                                          Vec scale) const {
  constexpr float kFineUnits = 256;
  Vec count = b.splat(0.0F);
  for (Vec x : values)
    count = select(abs(x) > scale * b.splat(kFineUnits), count + b.splat(1.0F),
                   count);
  return count;
}

/// Says in each lane whether a block is so coarse that it needs a second term.
Vec QuantizedRows::BlockWriter::isCoarse(const Scaling &scaling,
                                         Vec fineCounts) const {
  Vec length = b.splat(padded.end - padded.begin);
  // A rotated outlier meets the rounding errors of all its run's weights. A
  // second term removes only the row's own, so it pays only where those are
  // much larger than usual.
  if (rotated) {
    constexpr float kMostCrest = 7;
    Vec rms =
        scaling.norm / sqrt(length * b.splat(format.hasShortSums() ? 0.5F : 1));
    return scaling.scale * b.splat(float(format.getLevels()) / kMostCrest) >
           rms;
  }
  // With no fine entry at all, the block is 0 or not finite.
  Vec fine = reduceLanes(fineCounts, std::plus());
  return apply<arith::AndIOp>(fine > b.splat(0.0F),
                              length > fine * b.splat(4.0F));
}

/// Stores each row's start, and takes the offset from its second part's bytes.
void QuantizedRows::BlockWriter::pairEntries(int64_t term) const {
  if (!format.getPaired())
    return;
  int64_t perWord = to.layout.entriesPerWord;
  Int part =
      getPairedWords(format, divideCeil(padded.end - padded.begin, perWord)) *
      perWord;
  Type sums = b.getVectorType(b.getI32Type());
  Variables starts = createVariables(rows.bound, b.splatI32(0));
  b.loop(padded.begin, padded.begin + part, b.getLanes(), [&](Int column) {
    // A short span repeats its last row, so all are read before any changes.
    auto seconds = llvm::map_to_vector(llvm::seq(rows.bound), [&](int64_t row) {
      return getEntries(row, column + part, term).load(getEntriesType());
    });
    for (int64_t row : llvm::seq(rows.bound)) {
      Value first = getEntries(row, column, term).load(getEntriesType());
      Value second = seconds[row];
      if (format.hasBytes()) {
        Value offset = arith::TruncIOp::create(b, getEntriesType(),
                                               b.splatI32(kByteOffset).value);
        second = arith::XOrIOp::create(b, second, offset);
        getEntries(row, column + part, term).store(second);
        first = arith::ExtUIOp::create(b, sums, first);
      } else {
        first = arith::ExtSIOp::create(b, sums, first);
      }
      Vec product = apply<arith::MulIOp>(
          Vec{&b, first}, Vec{&b, arith::ExtSIOp::create(b, sums, second)});
      starts[row].set(apply<arith::SubIOp>(*starts[row], product));
    }
  });
  for (int64_t row : llvm::seq(rows.bound))
    storeFirstLane(
        to.getStart(rows[row], block, term),
        fromBits(reduceLanes(*starts[row], apply<arith::AddIOp, Vec>)));
}

void QuantizedRows::BlockWriter::write() {
  int32_t offset = format.hasBytes() ? kByteOffset : 0;
  auto sweep = [&](function_ref<void(ArrayRef<Vec>, size_t)> take) {
    if (rotated)
      return rotateRuns(take);
    forEachGroup([&](int64_t row, const Span &group) {
      take(loadSource(row, group), row);
    });
  };
  auto scalings =
      findScalings(b, format, rows.bound, sweep, /*sharesLanes=*/true);
  Variables fineCounts = createVariables(rows.bound, b.splat(0.0F));
  forEachGroup([&](int64_t row, const Span &group) {
    Vectors values = loadValues(row, group);
    if (format.isInteger() && !rotated)
      fineCounts[row].add(countFine(values, scalings[row].scale));
    // A rotation has already spread an infinity, with both signs.
    for (Vec &x : values)
      x = toEntries(format, rotated ? x : keepRoundable(format, x),
                    scalings[row].factor, offset);
    storeEntries(values, row, group.begin, 0);
  });
  if (!format.isInteger())
    return;
  for (int64_t row : llvm::seq(rows.bound)) {
    storeFirstLane(to.getScale(rows[row], block, 0), scalings[row].scale);
    storeFirstLane(to.getScale(rows[row], block, 1),
                   select(isCoarse(scalings[row], *fineCounts[row]),
                          b.splat(1 / float(format.getRefinement())),
                          b.splat(0.0F)));
  }
  pairEntries(0);

  b.when(1 < to.countTerms(rows, block), [&] {
    forEachGroup([&](int64_t row, const Span &group) {
      Vec factor = scalings[row].factor;
      Vectors values = loadValues(row, group);
      for (Vec &x : values) {
        Vec rounded = fma(x, factor, b.splat(kRounder)) - b.splat(kRounder);
        x = toEntries(format, fma(x, factor, -rounded),
                      b.splat(float(format.getRefinement())), offset);
      }
      storeEntries(values, row, group.begin, 1);
    });
    pairEntries(1);
  });
}

void QuantizedRows::fill(Source source, const Span &rows, const Interval &range,
                         Pointer scratch) const {
  if (rows.bound > layout.getRowsAtOnce())
    return b.rolledLoop(0, rows.size, 1, [&](Int row) {
      fill(source, {rows.begin + row}, range, scratch);
    });
  b.loop(range.begin, range.end, getBlockRoom(layout), [&](Int first) {
    BlockWriter(*this, source, rows, first, scratch).write();
  });
}
