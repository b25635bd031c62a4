//===- LayerNormEmitter.cpp - Layer norm with an epilogue -----------------===//
//
// The variance is taken around the mean, in a sweep of its own, since
// E[x^2] - E[x]^2 cancels badly for the outliers of trained models. Several
// rows go together so that their sums overlap in time.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "VectorMath.h"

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

  /// Returns, for each row, the mean of `term(element, row)`.
  Vectors average(const Matrix &input, const Span &rows,
                  function_ref<Vec(Vec, size_t)> term) const;

  Interval columns;
  float epsilon;
  bool isRMS;
};
} // namespace

Vectors LayerNormEmitter::average(const Matrix &input, const Span &rows,
                                  function_ref<Vec(Vec, size_t)> term) const {
  SmallVector<Variable, 4> sums;
  while (llvm::size(sums) < rows.bound)
    sums.emplace_back(b.splat(0.0F));
  b.forEachTile(columns, b.getLanes(), [&](const Span &vector) {
    for (auto [row, sum, x] : llvm::enumerate(sums, input.load(rows, vector)))
      sum.set(*sum + keepLanes(term(x, row), vector.size, 0));
  });
  return llvm::map_to_vector<8>(sums, [&](const Variable &sum) {
    return reduceLanes(*sum, std::plus()) / b.splat(columns.end);
  });
}

void LayerNormEmitter::emitTask(const Task &task) const {
  ArrayRef<Matrix> extras = ArrayRef(task.operands).drop_front().drop_back();
  const Matrix &input = task.operands.front();
  b.forEachTile(task.rows, schedule.getTileRows(), [&](const Span &rows) {
    Vectors means(rows.bound, b.splat(0.0F));
    if (!isRMS)
      means = average(input, rows, [](Vec x, size_t) { return x; });
    Vectors factors = average(input, rows, [&](Vec x, size_t row) {
      Vec centred = x - means[row];
      return centred * centred;
    });
    for (Vec &factor : factors)
      factor = b.splat(1.0F) / sqrt(factor + b.splat(epsilon));

    storeRows(task, rows, columns, [&](const Matrix &result) {
      b.forEachTile(columns, b.getLanes(), [&](const Span &vector) {
        Vectors strip = input.load(rows, vector);
        for (auto [x, mean, factor] : llvm::zip_equal(strip, means, factors))
          x = (x - mean) * factor;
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
