//===- QuantizedRows.cpp - The left factor in a format --------------------===//

#include "QuantizedRows.h"

#include "VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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
  BlockWriter(const QuantizedRows &to, const Matrix &source, const Span &rows,
              const Span &own, Int first, Pointer scratch)
      : b(to.b), to(to), format(to.layout.format), source(source), rows(rows),
        own(own), block(first / getBlockRoom(to.layout)),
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
  /// Takes a vector, its row and its first column.
  using Visitor = function_ref<void(Vec, int64_t, Int)>;

  void forEachSourceVector(Visitor visit) const;
  /// The same for the values to round, which may have been rotated.
  void forEachVector(Visitor visit) const;
  /// Fills `rotated`, and visits it on the way.
  void rotateRuns(Visitor visit) const;

  void storeSecondScales(ArrayRef<Scaling> scalings) const;
  void storeEntries(Vec entries, int64_t row, Int column, int64_t term) const;
  void pairEntries(int64_t term) const;
  Pointer getEntries(int64_t row, Int column, int64_t term) const {
    return to.getWords(term).at(own[row], column / to.layout.entriesPerWord);
  }
  Type getEntriesType() const {
    return b.getVectorType(b.getIntegerType(format.getEntryBits()));
  }

  emitter::Builder &b;
  const QuantizedRows &to;
  FormatAttr format;
  const Matrix &source;
  Span rows, own;
  Int block;
  Interval columns, padded;
  std::optional<Matrix> rotated;
};

void QuantizedRows::BlockWriter::forEachSourceVector(Visitor visit) const {
  b.forEachTile(columns, b.getLanes(), [&](const Span &vector) {
    for (auto [row, x] : llvm::enumerate(source.load(rows, vector)))
      visit(keepLanes(x, vector.size, 0), int64_t(row), vector.begin);
  });
}

void QuantizedRows::BlockWriter::forEachVector(Visitor visit) const {
  if (!rotated)
    return forEachSourceVector(visit);
  b.loop(padded.begin, padded.end, b.getLanes(), [&](Int column) {
    for (int64_t row : llvm::seq(rows.bound))
      visit(rotated->at(row, column).loadVector(), row, column);
  });
}

void QuantizedRows::BlockWriter::rotateRuns(Visitor visit) const {
  int64_t lanes = b.getLanes();
  b.forEachTile(columns, format.getRotation(), [&](const Span &run) {
    for (int64_t row : llvm::seq(rows.bound)) {
      Vectors values(format.getRotation() / lanes, b.splat(0.0F));
      for (int64_t first = 0; first < run.bound; first += lanes) {
        int64_t size = std::min(lanes, run.bound - first);
        Vectors loaded =
            source.load({rows[row]}, {run.begin + first, size, size, lanes});
        values[first / lanes] = keepLanes(loaded.front(), size, 0);
      }
      rotate(values);
      for (auto [v, x] : llvm::enumerate(values)) {
        Int column = run.begin + int64_t(v) * lanes;
        rotated->at(row, column).store(x.value);
        visit(x, row, column);
      }
    }
  });
}

void QuantizedRows::BlockWriter::storeEntries(Vec entries, int64_t row,
                                              Int column, int64_t term) const {
  getEntries(row, column, term)
      .store(arith::TruncIOp::create(b, getEntriesType(), entries.value));
}

/// A block gets a second term if fewer than a quarter of its values, as they
/// were before any rotation, reach a few units.
void QuantizedRows::BlockWriter::storeSecondScales(
    ArrayRef<Scaling> scalings) const {
  float units = format.hasBytes() ? float(format.getLevels() + 1) / 32 : 256;
  if (rotated)
    units /= std::sqrt(float(format.getRotation()));
  Vec zero = b.splat(0.0F);
  Variables counts = createVariables(rows.bound, zero);
  forEachSourceVector([&](Vec x, int64_t row, Int) {
    counts[row].add(select(abs(x) > scalings[row].scale * b.splat(units),
                           b.splat(4.0F), zero));
  });
  for (int64_t row : llvm::seq(rows.bound)) {
    Vec fine = reduceLanes(*counts[row], std::plus());
    // With no fine entry at all, the block is 0 or not finite.
    Vec scale = select(
        fine > zero,
        scalings[row].scale * b.splat(1 / float(format.getRefinement())), zero);
    storeFirstLane(
        to.getScale(own[row], block, 1),
        select(b.splat(columns.end - columns.begin) > fine, scale, zero));
  }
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
        to.getStart(own[row], block, term),
        fromBits(reduceLanes(*starts[row], apply<arith::AddIOp, Vec>)));
}

void QuantizedRows::BlockWriter::write() {
  int32_t offset = format.hasBytes() ? kByteOffset : 0;
  auto sweep = [&](function_ref<void(Vec, size_t)> take) {
    auto visit = [&](Vec x, int64_t row, Int) { take(x, row); };
    rotated ? rotateRuns(visit) : forEachSourceVector(visit);
  };
  auto scalings =
      findScalings(b, format, rows.bound, sweep, /*sharesLanes=*/true);
  forEachVector([&](Vec x, int64_t row, Int column) {
    // A rotation has already spread an infinity, with both signs.
    Vec bounded = rotated ? x : keepRoundable(format, x);
    storeEntries(toEntries(format, bounded, scalings[row].factor, offset), row,
                 column, 0);
  });
  if (!format.isInteger())
    return;
  for (int64_t row : llvm::seq(rows.bound))
    storeFirstLane(to.getScale(own[row], block, 0), scalings[row].scale);
  pairEntries(0);
  if (to.secondTerms.is(0))
    return;

  storeSecondScales(scalings);
  b.when(1 < to.countTerms(own, block), [&] {
    forEachVector([&](Vec x, int64_t row, Int column) {
      Vec factor = scalings[row].factor;
      Vec rounded = fma(x, factor, b.splat(kRounder)) - b.splat(kRounder);
      Vec entries = toEntries(format, fma(x, factor, -rounded),
                              b.splat(float(format.getRefinement())), offset);
      storeEntries(entries, row, column, 1);
    });
    pairEntries(1);
  });
}

void QuantizedRows::fill(const Matrix &source, const Span &rows,
                         const Span &own, const Interval &range,
                         Pointer scratch) const {
  if (rows.bound > layout.getRowsAtOnce())
    return b.rolledLoop(0, rows.size, 1, [&](Int row) {
      fill(source, {rows.begin + row}, {own.begin + row}, range, scratch);
    });
  b.loop(range.begin, range.end, getBlockRoom(layout), [&](Int first) {
    BlockWriter(*this, source, rows, own, first, scratch).write();
  });
}
