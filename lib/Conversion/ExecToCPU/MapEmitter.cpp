//===- MapEmitter.cpp - Elementwise work and copies -----------------------===//
//
// A few rows at a time, so that an operand stored the other way round is
// transposed in registers.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
class MapEmitter : public KernelEmitter {
public:
  MapEmitter(emitter::Builder &b, exec::MapOp op)
      : KernelEmitter(b, op, op.getResult()[exec::Rows].getSize(),
                      op.getResult()[exec::Columns].getSize()) {}

private:
  void emitTask(const Task &task) const override {
    ArrayRef<Matrix> inputs = task.operands;
    const Matrix &result = inputs.consume_back();
    b.forEachTile(task.rows, schedule.getTileRows(), [&](const Span &rows) {
      b.forEachTile(task.columns, b.getLanes(), [&](const Span &columns) {
        result.store(rows, columns,
                     applyBody(b, body, {}, inputs, rows, columns));
      });
    });
  }
};
} // namespace

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b, exec::MapOp op) {
  return std::make_unique<MapEmitter>(b, op);
}
