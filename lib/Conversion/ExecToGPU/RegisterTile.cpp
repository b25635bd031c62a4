//===- RegisterTile.cpp - A matrix in the tensor cores' layout ------------===//

#include "RegisterTile.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

RegisterTile::RegisterTile(ThreadBlock &b, int64_t rows, int64_t columns,
                           float value)
    : b(&b), strips(rows / (GPU::kStrip * b.getWarps())), columns(columns),
      values(strips * columns / 2, b.splat(value)) {}

Int RegisterTile::getStripRow(int64_t strip) const {
  return b->getWarp() * GPU::kStrip + strip * b->getWarps() * GPU::kStrip;
}

Int RegisterTile::getRow(int64_t line) const {
  return getStripRow(line / 2) + b->getLane() / 4 + line % 2 * 8;
}

Int RegisterTile::getColumn(int64_t slot) const {
  return b->getLane() % 4 * 2 + (slot / 2 * 8 + slot % 2);
}

void RegisterTile::transform(function_ref<Vec(Vec, int64_t, int64_t)> update) {
  for (int64_t slot : llvm::seq(getSlots()))
    for (int64_t line : llvm::seq(getLines()))
      at(line, slot) = update(at(line, slot), line, slot);
}

void RegisterTile::transformPairs(
    function_ref<Scalars(Scalars, int64_t, int64_t)> update) {
  for (int64_t slot = 0; slot < getSlots(); slot += 2) {
    for (int64_t line : llvm::seq(getLines())) {
      Scalars pair = update(getPair(line, slot), line, slot);
      at(line, slot) = pair[0];
      at(line, slot + 1) = pair[1];
    }
  }
}

void RegisterTile::applyBody(Region &body, ArrayRef<Matrix> extras,
                             const Span &rowSpan, const Span &columnSpan) {
  if (!body.empty())
    transformPairs([&](const Scalars &pair, int64_t line, int64_t slot) {
      return device::applyBody(*b, body, pair, extras,
                               clampTo(rowSpan, getRow(line)), columnSpan,
                               getColumn(slot), 2);
    });
}

void RegisterTile::load(const Matrix &from, const Span &rowSpan,
                        const Span &columnSpan) {
  transformPairs([&](const Scalars &, int64_t line, int64_t slot) {
    return from.load(clampTo(rowSpan, getRow(line)), columnSpan,
                     getColumn(slot), 2);
  });
}

void RegisterTile::storeStrip(int64_t strip, int64_t first, int64_t count,
                              const SharedTile &to,
                              function_ref<Vec(Vec)> prepare) const {
  Type element = to.getElement();
  for (int64_t half : llvm::seq(2))
    for (int64_t slot = 0; slot < count / 4; slot += 2)
      to.fromRow(8 * half)
          .at(b->getLane() / 4, getColumn(slot))
          .store(
              b->pack(llvm::map_to_vector(
                          getPair(2 * strip + half, first / 4 + slot), prepare),
                      element),
              2 * getElementBytes(element));
}

void RegisterTile::store(const SharedTile &to) const {
  for (int64_t strip : llvm::seq(strips))
    storeStrip(strip, 0, columns, to.fromRow(getStripRow(strip)),
               [&](Vec x) { return prepareFactor(x, to.getElement()); });
}

/// Returns `bound` positions of a span. The part's size may be 0 or less.
static Span getPart(const Span &span, Int first, int64_t bound) {
  return {span.begin + first,
          span.size.is(span.bound) ? bound : min(span.size - first, bound),
          bound};
}

/// Copies a warp's strip from shared memory, with adjacent lanes on adjacent
/// columns.
static void copyOut(ThreadBlock &b, const SharedTile &from, const Matrix &to,
                    const Span &rows, const Span &columns) {
  int64_t run = to.getRun(), bytes = run * getElementBytes(from.getElement());
  int64_t across = std::min<int64_t>(
      int64_t(llvm::PowerOf2Ceil(columns.bound / run)), GPU::kWarpSize);
  int64_t down = GPU::kWarpSize / across;
  Int row = b.getLane() / across;
  for (int64_t first = 0; first < columns.bound; first += across * run) {
    Int column = b.getLane() % across * run + first;
    auto copy = [&](Int skipped) {
      Value piece = from.at(row + skipped, column)
                        .load(VectorType::get({run}, from.getElement()), bytes);
      to.at(rows.begin + row, columns.begin + column, skipped)
          .store(piece, bytes);
    };
    b.when(column < columns.size, [&] {
      // Most strips are whole, and those go without a test for each row.
      b.when(rows.bound - 1 < rows.size, [&] {
        for (int64_t skipped = 0; skipped < rows.bound; skipped += down)
          copy(skipped);
      });
      b.when(rows.size < rows.bound,
             [&] { b.rolledLoop(0, rows.size - row, down, copy); });
    });
  }
}

void RegisterTile::store(const Matrix &to, const Span &rowSpan,
                         const Span &columnSpan) const {
  // Four lanes' pairs of aligned f32 values fill a 32-byte sector of memory.
  Type element = to.getStorageType();
  if (element.isF32() && to.getRun() >= 2) {
    for (int64_t line : llvm::seq(getLines()))
      b->when(rowSpan.contains(getRow(line)), [&] {
        for (int64_t slot = 0; slot < getSlots(); slot += 2)
          to.store(rowSpan.begin + getRow(line), columnSpan, getColumn(slot),
                   getPair(line, slot));
      });
    return;
  }

  // Any others pass through shared memory, and leave it along their rows.
  int64_t width = GPU::kSwizzleBytes / getElementBytes(element);
  SharedTile staging(b->getStaging(), GPU::kStrip, width, element);
  for (int64_t strip : llvm::seq(strips)) {
    for (int64_t first = 0; first < columns; first += width) {
      int64_t count = std::min(width, columns - first);
      b->synchronizeWarp();
      storeStrip(strip, first, count, staging,
                 [&](Vec x) { return to.prepare(x); });
      b->synchronizeWarp();
      copyOut(*b, staging, to,
              getPart(rowSpan, getStripRow(strip), GPU::kStrip),
              getPart(columnSpan, first, count));
    }
  }
}

TileVariable::TileVariable(RegisterTile initial) : shape(std::move(initial)) {
  for (Vec value : shape.getValues())
    variables.emplace_back(value);
}

RegisterTile TileVariable::operator*() const {
  RegisterTile tile = shape;
  for (auto [value, variable] : llvm::zip_equal(tile.getValues(), variables))
    value = *variable;
  return tile;
}

void TileVariable::set(RegisterTile tile) const {
  for (auto [value, variable] : llvm::zip_equal(tile.getValues(), variables))
    variable.set(value);
}
