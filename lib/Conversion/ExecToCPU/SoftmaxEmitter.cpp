//===- SoftmaxEmitter.cpp - Softmax outside attention ---------------------===//
//
// Three sweeps over each row, which stays in cache: its maximum, its
// exponentials and their sum, and the division.
//
//===----------------------------------------------------------------------===//

#include "Exponential.h"
#include "KernelEmitter.h"
#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
class SoftmaxEmitter : public KernelEmitter {
public:
  SoftmaxEmitter(emitter::Builder &b, exec::SoftmaxOp op)
      : KernelEmitter(b, op, op.getResult()[exec::Rows].getSize(), 1),
        columns(b.getInterval(op.getResult()[exec::Columns].getSize())) {}

private:
  void emitTask(const Task &task) const override;

  Interval columns;
};
} // namespace

void SoftmaxEmitter::emitTask(const Task &task) const {
  const Matrix &input = task.operands.front(), &result = task.operands.back();
  auto forEachVector = [&](function_ref<void(const Span &)> callback) {
    b.forEachTile(columns, b.getLanes(), callback);
  };

  b.loop(task.rows.begin, task.rows.end, 1, [&](Int index) {
    Span row{index};
    auto loadScores = [&](const Span &vector) {
      return keepLanes(input.load(row, vector).front(), vector.size, -INFINITY);
    };

    Variable maxima(b.splat(-INFINITY));
    forEachVector([&](const Span &vector) {
      maxima.set(max(*maxima, loadScores(vector)));
    });
    Vec maximum = getLargestLane(*maxima);

    Variable sums(b.splat(0.0F));
    forEachVector([&](const Span &vector) {
      Vec weights = Exponential()(loadScores(vector) - maximum);
      result.store(row, vector, {weights});
      sums.set(*sums + weights);
    });
    Vec inverse = b.splat(1.0F) / reduceLanes(*sums, std::plus());

    forEachVector([&](const Span &vector) {
      result.store(row, vector, {result.load(row, vector).front() * inverse});
    });
  });
}

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b,
                                                  exec::SoftmaxOp op) {
  return std::make_unique<SoftmaxEmitter>(b, op);
}
