//===- LayerNormEmitter.cpp - Layer norm with an epilogue -----------------===//
//
// Three sweeps over each row: for a centre near its mean, for its moments
// around that, and to normalise. E[x^2] - E[x]^2 in one sweep would cancel
// badly. Several rows go together so that their sums overlap in time.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "VectorMath.h"

#include "vitattn/Conversion/Emitter/Statistics.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
class LayerNormEmitter : public KernelEmitter {
public:
  LayerNormEmitter(emitter::Builder &b, exec::LayerNormOp op)
      : KernelEmitter(b, op, op.getResult()[exec::Rows].getSize(), 1),
        columns(b.getInterval(op.getResult()[exec::Columns].getSize())),
        epsilon(op.getEpsilon().convertToFloat()), isRMS(op.getRms()) {}

private:
  void emitTask(const Task &task) const override;

  /// For each row, the means of its differences from a centre, and of their
  /// squares.
  struct Moments {
    Vectors means, meanSquares;
  };
  Moments findMoments(const Matrix &input, const Span &rows,
                      const Vectors &centres) const;

  Interval columns;
  float epsilon;
  bool isRMS;
};
} // namespace

LayerNormEmitter::Moments
LayerNormEmitter::findMoments(const Matrix &input, const Span &rows,
                              const Vectors &centres) const {
  // Summing in blocks keeps the rounding error of a long row small.
  int64_t length = 256 * b.getLanes();
  Vec zero = b.splat(0.0F);
  auto totals = createVariables(rows.bound, zero),
       squareTotals = createVariables(rows.bound, zero);
  b.loop(0, columns.end, length, [&](Int first) {
    auto sums = createVariables(rows.bound, zero),
         squares = createVariables(rows.bound, zero);
    Interval block{first, min(first + length, columns.end), columns.total};
    b.forEachTile(block, b.getLanes(), [&](const Span &vector) {
      for (auto [row, x] : llvm::enumerate(input.load(rows, vector))) {
        Vec difference = keepLanes(x - centres[row], vector.size, 0);
        sums[row].add(difference);
        squares[row].set(fma(difference, difference, *squares[row]));
      }
    });
    for (int64_t row : llvm::seq(rows.bound)) {
      totals[row].add(*sums[row]);
      squareTotals[row].add(*squares[row]);
    }
  });
  auto average = [&](const Variable &total) {
    return reduceLanes(*total, std::plus()) / b.splat(columns.end);
  };
  return {llvm::map_to_vector<8>(totals, average),
          llvm::map_to_vector<8>(squareTotals, average)};
}

void LayerNormEmitter::emitTask(const Task &task) const {
  ArrayRef<Matrix> extras = ArrayRef(task.operands).drop_front().drop_back();
  const Matrix &input = task.operands.front();
  b.forEachTile(task.rows, schedule.getTileRows(), [&](const Span &rows) {
    Vec zero = b.splat(0.0F);
    Vectors centres(rows.bound, zero);
    if (!isRMS) {
      for (auto [row, centre] : llvm::enumerate(centres))
        centre = input.at(rows[int64_t(row)], 0).loadSplat();
      Moments fromFirst = findMoments(input, rows, centres);
      for (auto [centre, mean] : llvm::zip_equal(centres, fromFirst.means))
        centre = centre + mean;
    }
    auto [means, meanSquares] = findMoments(input, rows, centres);
    SmallVector<Normalizer, 4> normalizers;
    for (int64_t row : llvm::seq(rows.bound))
      normalizers.emplace_back(centres[row], isRMS ? zero : means[row],
                               meanSquares[row], epsilon);

    storeRows(task, rows, columns, [&](const Matrix &result) {
      b.forEachTile(columns, b.getLanes(), [&](const Span &vector) {
        Vectors strip = input.load(rows, vector);
        input.prefetch(rows + rows.bound, vector);
        for (auto [x, normalize] : llvm::zip_equal(strip, normalizers))
          x = normalize(x);
        result.store(rows, vector,
                     applyBody(b, body, strip, extras, rows, vector));
      });
    });
  });
}

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b,
                                                  exec::LayerNormOp op) {
  return std::make_unique<LayerNormEmitter>(b, op);
}
