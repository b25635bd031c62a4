//===- Matrix.cpp - Vector access through any layout ----------------------===//

#include "Matrix.h"

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;
using exec::kRowGroup;

//===----------------------------------------------------------------------===//
// Shuffles
//===----------------------------------------------------------------------===//

Value cpu::shuffle(Builder &b, Value lhs, Value rhs, int64_t count,
                   function_ref<int64_t(int64_t)> source) {
  return vector::ShuffleOp::create(
      b, lhs, rhs, llvm::map_to_vector(llvm::seq(count), source));
}

static Value takeLanes(Vec vector, int64_t first, int64_t count) {
  return shuffle(*vector.builder, vector.value, vector.value, count,
                 [&](int64_t lane) { return first + lane; });
}

/// Joins a power of two of equally long vectors.
static Value concatenate(emitter::Builder &b, ArrayRef<Value> parts) {
  if (parts.size() == 1)
    return parts.front();
  Value low = concatenate(b, parts.take_front(parts.size() / 2));
  Value high = concatenate(b, parts.drop_front(parts.size() / 2));
  int64_t half = cast<VectorType>(low.getType()).getNumElements();
  return shuffle(b, low, high, 2 * half, std::identity());
}

/// Transposes each 4 x 4 block of four vectors. No element leaves its group of
/// four lanes, which keeps every shuffle a single fast instruction.
static void transposeBlocks(MutableArrayRef<Vec> v) {
  emitter::Builder &b = *v[0].builder;
  int64_t lanes = b.getLanes();
  // Alternates runs of `run` lanes from the given half of each group.
  auto interleave = [&](Vec lhs, Vec rhs, int64_t run, int64_t half) -> Vec {
    return {&b, shuffle(b, lhs.value, rhs.value, lanes, [&](int64_t lane) {
              int64_t place = lane % 4, side = place / run % 2;
              return side * lanes + (lane - place) + half * 2 +
                     (run == 1 ? place / 2 : place % 2);
            })};
  };
  Vec low01 = interleave(v[0], v[1], 1, 0),
      high01 = interleave(v[0], v[1], 1, 1);
  Vec low23 = interleave(v[2], v[3], 1, 0),
      high23 = interleave(v[2], v[3], 1, 1);
  v[0] = interleave(low01, low23, 2, 0);
  v[1] = interleave(low01, low23, 2, 1);
  v[2] = interleave(high01, high23, 2, 0);
  v[3] = interleave(high01, high23, 2, 1);
}

/// Transposes as many vectors as they have lanes.
static void transposeSquare(MutableArrayRef<Vec> v) {
  emitter::Builder &b = *v[0].builder;
  int64_t lanes = b.getLanes();
  for (int64_t first = 0; first < lanes; first += 4)
    transposeBlocks(v.slice(first, 4));
  // Each round takes the even blocks of two vectors apart from the odd ones.
  for (int64_t distance = 4; distance < lanes; distance *= 2)
    for (int64_t low : llvm::seq(lanes)) {
      if (low & distance)
        continue;
      Value lhs = v[low].value, rhs = v[low + distance].value;
      for (int64_t parity : {0, 1})
        v[low + parity * distance].value =
            shuffle(b, lhs, rhs, lanes, [&](int64_t lane) {
              return (lane / 4 * 2 + parity) * 4 + lane % 4;
            });
    }
}

void cpu::forEachSquare(Builder &b, const Interval &range,
                        function_ref<void(const Span &)> body) {
  int64_t lanes = b.getLanes();
  Int rest = range.begin;
  if (lanes > kRowGroup && range.total.estimate(lanes) >= lanes) {
    rest = rest + (range.end - range.begin) / lanes * lanes;
    b.loop(range.begin, rest, lanes,
           [&](Int begin) { body({begin, lanes, lanes, kRowGroup}); });
  }
  b.forEachTile({rest, range.end, range.total}, kRowGroup, body);
}

Vec cpu::getLaneMask(Builder &b, Int count) {
  Type i32 = b.getI32Type();
  auto numbers = llvm::to_vector(llvm::seq(int32_t(b.getLanes())));
  Value lanes = arith::ConstantOp::create(b, b.getI32VectorAttr(numbers));
  Vec limit = b.splat(arith::TruncIOp::create(b, i32, count.materialize(b)));
  return {&b, arith::CmpIOp::create(b, arith::CmpIPredicate::slt, lanes,
                                    limit.value)};
}

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

/// Booleans are bytes in memory. bf16 moves as integers, since LLVM would take
/// single elements through f32, and back by a call to its runtime library.
static Type getMemoryType(Type element) {
  if (element.isInteger(1) || element.isBF16())
    return IntegerType::get(element.getContext(), element.isBF16() ? 16 : 8);
  return element;
}

Matrix::Matrix(Builder &b, Value buffer, Type element, const Layout &layout,
               Int batch)
    : base(b.getPointer(buffer, getMemoryType(element))),
      rows(layout[exec::Rows]), columns(layout[exec::Columns]),
      element(element) {
  base = base + b.evaluate(layout.getOffset());
  base = base + b.getOffset(layout[exec::Batch], batch);
}

Matrix::Matrix(Pointer base, int64_t width)
    : base(base), rows(kMaxElementCount, width), columns(width, 1),
      element(base.element) {}

Matrix Matrix::transposed() const {
  Matrix result = *this;
  std::swap(result.rows, result.columns);
  return result;
}

Matrix Matrix::from(Int row, Int column) const {
  Matrix result = *this;
  result.base = at(row, column);
  return result;
}

Pointer Matrix::at(Int row, Int column) const {
  Builder &b = *base.builder;
  Pointer start = base + b.getOffset(rows, row);
  return start + b.getOffset(columns, column);
}

//===----------------------------------------------------------------------===//
// Loads and stores
//
// A vector that is not adjacent in memory moves in pieces. Pieces past the end
// of a short span fall back onto its last columns. Stores therefore go from the
// last piece to the first, so that the right one lands last.
//===----------------------------------------------------------------------===//

bool Matrix::hasVectorRows() const {
  int64_t lanes = base.builder->getLanes();
  return columns.isUniform() || columns.getRunLength(lanes) == lanes;
}

bool Matrix::shouldTranspose(const Span &rowSpan, int64_t position) const {
  return columns.getRunLength(2) == 1 && !columns.isUniform() &&
         rows.getRunLength(kRowGroup) == kRowGroup &&
         rowSpan.size.isConstant() && position % kRowGroup == 0 &&
         position + kRowGroup <= rowSpan.bound &&
         (!rows.isSplit() || rowSpan.alignment % kRowGroup == 0);
}

bool Matrix::isSquare(const Span &rowSpan) const {
  return rowSpan.size.is(base.builder->getLanes()) && !rows.isSplit() &&
         shouldTranspose(rowSpan, 0);
}

Vec Matrix::loadRow(Int row, const Span &span) const {
  Builder &b = *base.builder;
  int64_t lanes = b.getLanes(), run = columns.getRunLength(lanes);
  if (columns.isUniform())
    return at(row, 0).loadSplat();

  if (run < lanes) {
    SmallVector<Value> pieces;
    for (int64_t first = 0; first < lanes; first += run)
      pieces.push_back(at(row, span.begin + min(first, span.size - run))
                           .load(VectorType::get({run}, base.element)));
    return {&b, concatenate(b, pieces)};
  }

  Pointer start = at(row, span.begin);
  if (span.size.is(lanes))
    return start.loadVector();
  Type type = b.getVectorType(base.element);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  return {&b, LLVM::MaskedLoadOp::create(b, type, start.address,
                                         getLaneMask(b, span.size).value, zero,
                                         getElementBytes(base.element))};
}

void Matrix::storeRow(Int row, const Span &span, Vec value) const {
  Builder &b = *base.builder;
  int64_t lanes = b.getLanes(), run = columns.getRunLength(lanes);
  if (run < lanes) {
    for (int64_t first = (span.bound - 1) / run * run; first >= 0; first -= run)
      at(row, span.begin + min(first, span.size - run))
          .store(takeLanes(value, first, run));
    return;
  }

  Pointer start = at(row, span.begin);
  if (span.size.is(lanes))
    start.store(value.value);
  else if (span.size.isConstant()) // Masked stores are slow on some CPUs.
    start.store(takeLanes(value, 0, span.bound));
  else
    LLVM::MaskedStoreOp::create(b, value.value, start.address,
                                getLaneMask(b, span.size).value,
                                getElementBytes(base.element));
}

/// Moves the origin to the spans' start where it can. Every element is then a
/// constant distance from one address, which LLVM does not always work out.
Matrix Matrix::rebase(Span &rowSpan, Span &columnSpan) const {
  Int row = rows.isSplit() ? 0 : std::exchange(rowSpan.begin, 0);
  Int column = columns.isSplit() ? 0 : std::exchange(columnSpan.begin, 0);
  return from(row, column);
}

Vectors Matrix::load(Span rowSpan, Span columnSpan) const {
  Matrix near = rebase(rowSpan, columnSpan);
  Builder &b = *base.builder;
  Vectors values;
  if (isSquare(rowSpan)) {
    for (int64_t lane : llvm::seq(b.getLanes()))
      values.push_back(near.at(rowSpan.begin, columnSpan[lane]).loadVector());
    transposeSquare(values);
  }
  while (llvm::size(values) < rowSpan.bound) {
    int64_t position = llvm::size(values);
    if (!shouldTranspose(rowSpan, position)) {
      values.push_back(near.loadRow(rowSpan[position], columnSpan));
      continue;
    }
    for (int64_t place : llvm::seq(kRowGroup)) {
      SmallVector<Value> pieces;
      for (int64_t lane = place; lane < b.getLanes(); lane += kRowGroup)
        pieces.push_back(near.at(rowSpan[position], columnSpan[lane])
                             .load(VectorType::get({kRowGroup}, base.element)));
      values.push_back({&b, concatenate(b, pieces)});
    }
    transposeBlocks(MutableArrayRef(values).take_back(kRowGroup));
  }

  if (element.isBF16())
    for (Vec &bits : values)
      bits.value =
          arith::BitcastOp::create(b, b.getVectorType(element), bits.value);
  if (element.isInteger(1)) {
    Value zero = arith::ConstantOp::create(
        b, b.getZeroAttr(b.getVectorType(base.element)));
    for (Vec &bytes : values)
      bytes.value =
          arith::CmpIOp::create(b, arith::CmpIPredicate::ne, bytes.value, zero);
  }
  return values;
}

Vectors Matrix::loadVectors(Int row, int64_t count) const {
  return llvm::map_to_vector<8>(llvm::seq(count), [&](int64_t v) {
    return at(row, v * base.builder->getLanes()).loadVector();
  });
}

void Matrix::storeVectors(Int row, ArrayRef<Vec> vectors) const {
  for (auto [v, vector] : llvm::enumerate(vectors))
    at(row, int64_t(v) * base.builder->getLanes()).store(vector.value);
}

void Matrix::store(Span rowSpan, Span columnSpan, Vectors values) const {
  Matrix near = rebase(rowSpan, columnSpan);
  Builder &b = *base.builder;
  if (element.isBF16())
    for (Vec &value : values)
      value.value = arith::BitcastOp::create(b, b.getVectorType(base.element),
                                             value.value);
  if (element.isInteger(1))
    for (Vec &mask : values)
      mask.value =
          arith::ExtUIOp::create(b, b.getVectorType(base.element), mask.value);

  if (isSquare(rowSpan)) {
    transposeSquare(values);
    for (int64_t lane : llvm::reverse(llvm::seq(columnSpan.bound)))
      near.at(rowSpan.begin, columnSpan[lane]).store(values[lane].value);
    return;
  }
  for (int64_t position = 0; position < rowSpan.bound;) {
    if (!shouldTranspose(rowSpan, position)) {
      near.storeRow(rowSpan[position], columnSpan, values[position]);
      ++position;
      continue;
    }
    auto group = MutableArrayRef(values).slice(position, kRowGroup);
    transposeBlocks(group);
    for (int64_t lane : llvm::reverse(llvm::seq(columnSpan.bound)))
      near.at(rowSpan[position], columnSpan[lane])
          .store(takeLanes(group[lane % kRowGroup], lane - lane % kRowGroup,
                           kRowGroup));
    position += kRowGroup;
  }
}

void Matrix::prefetch(const Span &rowSpan, const Span &columnSpan) const {
  if (!hasVectorRows() || columns.isUniform() || rows.isUniform())
    return;
  for (int64_t row : llvm::seq(rowSpan.bound))
    at(rowSpan.begin + row, columnSpan.begin).prefetch();
}

void Matrix::prefetch(const Span &rowSpan, const Interval &range) const {
  base.builder->loop(range.begin, range.end, kLineWords,
                     [&](Int column) { prefetch(rowSpan, Span{column}); });
}

void cpu::packPanel(Builder &b, const Matrix &source, const Extent &rowCount,
                    ArrayRef<Span> columns, const Matrix &panel,
                    function_ref<Vec(Vec, Int)> adjust) {
  auto copy = [&](const Span &rows) {
    for (int64_t vector : llvm::seq(int64_t(columns.size()))) {
      Vectors strip = source.load(rows, columns[vector]);
      if (adjust)
        for (auto [row, x] : llvm::enumerate(strip))
          x = adjust(x, rows[int64_t(row)]);
      panel.store(rows, getPanelVector(b, vector), strip);
    }
  };
  if (source.hasVectorRows())
    b.forEachTile(b.getInterval(rowCount), kRowGroup, copy);
  else
    forEachSquare(b, b.getInterval(rowCount), copy);
}
