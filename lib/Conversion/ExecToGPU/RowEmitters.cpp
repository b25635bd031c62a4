//===- RowEmitters.cpp - Layer norm, softmax and reductions ---------------===//
//
// A group of lanes shares each row. The kernels read as if they swept the row
// several times; for a short row the sweeps unroll, and it is loaded once.
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"

#include "vitattn/Conversion/Emitter/Statistics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numbers>
#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;
using exec::Batch, exec::Rows, exec::Columns;

static constexpr float kInfinity = std::numeric_limits<float>::infinity();

namespace {
/// This thread's share of one row of each operand.
class Row {
public:
  /// Starts the kernel. The first layout is the input's.
  Row(ThreadBlock &b, ArrayRef<Layout> layouts);

  /// Combines `term(x)` over the row, and returns the result in all its lanes.
  Vec reduce(float identity, function_ref<Vec(Vec)> term,
             function_ref<Vec(Vec, Vec)> combine) const;
  Vec average(function_ref<Vec(Vec)> term) const {
    return reduce(0, term, std::plus()) / b.splat(b.evaluate(length));
  }
  Vec averageFrom(Vec centre) const {
    return average([&](Vec x) { return x - centre; });
  }
  Vec loadFirst() const { return operands.front().load(row, {}, 0, 1).front(); }
  /// Stores `body(term(x), extras...)` for each element.
  void map(function_ref<Vec(Vec)> term, Region &body) const;
  /// Stores one value for the whole row.
  void storeOne(Vec value) const;

private:
  /// Calls `callback` for each span that the lanes take at once, of those from
  /// number `first` to below `last`.
  void forEachSpan(Int first, Int last,
                   function_ref<void(const Span &)> callback) const;
  Int getSpanCount() const {
    return divideCeil(b.evaluate(length), lanes * count);
  }
  Int getPosition() const { return b.getThread() % lanes * count; }

  ThreadBlock &b;
  Extent length;
  /// The lanes of a row, and the adjacent elements that each takes at a time.
  int64_t lanes = 4, count = 1;
  Matrices operands;
  Int row;
  /// Lanes past the last row repeat it, since shuffles need them all.
  Bool isReal = true;
};
} // namespace

Row::Row(ThreadBlock &b, ArrayRef<Layout> layouts)
    : b(b), length(layouts.front()[Columns].getSize()) {
  constexpr int64_t kWarps = 4, kMinLanes = 8;
  // Where a row is not contiguous, its neighbours are, and a warp takes eight.
  const Layout &input = layouts.front();
  if (input[Columns].getRunLength(2) == 2) {
    count = std::gcd(length.getFactor(), 4);
    int64_t pieces = length.estimate(GPU::kWarpSize) / count;
    lanes = std::gcd(pieces, GPU::kWarpSize);
    if (lanes < kMinLanes)
      lanes = std::min<int64_t>(int64_t(llvm::PowerOf2Ceil(pieces)),
                                GPU::kWarpSize);
  }

  Extent height = input[Rows].getSize();
  Span rows = b.start(kWarps, {{input[Batch].getSize() * height,
                                kWarps * GPU::kWarpSize / lanes}})
                  .front();
  isReal = rows.contains(b.getThread() / lanes);
  row = clampTo(rows, b.getThread() / lanes);
  Int batch;
  if (input[Batch].getSize() != 1) {
    batch = row / b.evaluate(height);
    row = row % b.evaluate(height);
  }
  operands = getMatrices(b, b.getOperands(), layouts, batch);
}

void Row::forEachSpan(Int first, Int last,
                      function_ref<void(const Span &)> callback) const {
  constexpr int64_t kMaxUnrolled = 12;
  auto take = [&](Int index) {
    callback(b.getTile(length, lanes * count, index));
  };
  if (!first.is(0) || !(last < kMaxUnrolled + 1).is(true))
    return b.loop(first, last, 1, take);
  llvm::for_each(llvm::seq(last.getConstant()), take);
}

Vec Row::reduce(float identity, function_ref<Vec(Vec)> term,
                function_ref<Vec(Vec, Vec)> combine) const {
  // Summing in blocks keeps the rounding error of a long row small.
  constexpr int64_t kBlock = 64;

  Variable total(b.splat(identity));
  b.loop(0, getSpanCount(), kBlock, [&](Int first) {
    Variable partial(b.splat(identity));
    forEachSpan(
        first, min(first + kBlock, getSpanCount()), [&](const Span &span) {
          Vec result = *partial;
          for (Vec x : operands.front().load(row, span, getPosition(), count))
            result = combine(result, term(x));
          partial.set(select(span.contains(getPosition()), result, *partial));
        });
    total.set(combine(*total, *partial));
  });
  return b.reduceLanes(*total, lanes, combine);
}

void Row::map(function_ref<Vec(Vec)> term, Region &body) const {
  ArrayRef<Matrix> extras = operands;
  const Matrix &input = extras.consume_front(), &result = extras.consume_back();
  b.when(isReal, [&] {
    forEachSpan(0, getSpanCount(), [&](const Span &span) {
      Int position = getPosition();
      auto terms =
          llvm::map_to_vector(input.load(row, span, position, count), term);
      result.store(
          row, span, position,
          applyBody(b, body, terms, extras, row, span, position, count));
    });
  });
}

void Row::storeOne(Vec value) const {
  b.when(isReal & getPosition() < 1,
         [&] { operands.back().store(row, {}, 0, value); });
}

void device::emitKernel(ThreadBlock &b, exec::LayerNormOp op) {
  Row row(b, op.getLayouts());
  Vec centre = b.splat(0.0F), mean = centre;
  if (!op.getRms()) {
    Vec first = row.loadFirst();
    centre = first + row.averageFrom(first);
    mean = row.averageFrom(centre);
  }
  Vec meanSquare =
      row.average([&](Vec x) { return (x - centre) * (x - centre); });
  row.map(
      Normalizer(centre, mean, meanSquare, op.getEpsilon().convertToFloat()),
      op.getBody());
}

void device::emitKernel(ThreadBlock &b, exec::SoftmaxOp op) {
  Row row(b, op.getLayouts());
  Vec maximum = row.reduce(-kInfinity, std::identity(), maxNumber);
  auto exponentiate = [&](Vec x) {
    return exp2((x - maximum) * b.splat(std::numbers::log2e_v<float>));
  };
  Vec inverse = b.splat(1.0F) / row.reduce(0, exponentiate, std::plus());
  row.map([&](Vec x) { return exponentiate(x) * inverse; }, op.getBody());
}

void device::emitKernel(ThreadBlock &b, exec::ReduceOp op) {
  Row row(b, {op.getInput().transposeMatrices(),
              op.getResult().transposeMatrices()});
  auto maximum = [&](Vec lhs, Vec rhs) {
    return Vec{&b, arith::MaximumFOp::create(b, lhs.value, rhs.value)};
  };
  switch (op.getKind()) {
  case Reduction::Sum:
    return row.storeOne(row.reduce(0, std::identity(), std::plus()));
  case Reduction::Mean: {
    Vec first = row.loadFirst(), plain = row.average(std::identity());
    return row.storeOne(chooseMean(plain, first, row.averageFrom(first)));
  }
  case Reduction::Max:
    return row.storeOne(row.reduce(-kInfinity, std::identity(), maximum));
  }
}
