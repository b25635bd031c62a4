//===- MatmulEmitter.cpp - Matrix products with epilogues -----------------===//
//
// A task multiplies its rows by its panels of the right operand, one register
// tile at a time. Constant weights are already panels; any other right operand
// is packed into scratch memory first.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "MicroKernel.h"
#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
class MatmulEmitter : public KernelEmitter {
public:
  MatmulEmitter(emitter::Builder &b, exec::MatmulOp op)
      : KernelEmitter(b, op, op.getResult()[exec::Rows].getSize(),
                      op.getResult()[exec::Columns].getSize()),
        depth(b.getInterval(op.getLhs()[exec::Columns].getSize())),
        isPacked(op.getPacked()) {}

  Int getScratchSize() const override {
    return isPacked ? 0 : depth.end * schedule.getTaskColumns();
  }

private:
  enum Operand : uint8_t { Lhs, Rhs, FirstExtra };

  void emitTask(const Task &task) const override;
  Matrix getPanel(const Task &task, Int column) const;

  Interval depth;
  bool isPacked;
};
} // namespace

/// Returns the packed right operand from `column` to the end of its panel.
Matrix MatmulEmitter::getPanel(const Task &task, Int column) const {
  int64_t width = schedule.getTileColumns();
  Pointer panels = isPacked ? task.operands[Rhs].at(0, 0) : task.scratch;
  if (!isPacked)
    column = column - task.columns.begin;
  return Matrix(panels, width).from(column / width * depth.end, column % width);
}

void MatmulEmitter::emitTask(const Task &task) const {
  int64_t width = schedule.getTileColumns();
  ArrayRef<Matrix> extras = ArrayRef(task.operands).drop_front(FirstExtra);
  const Matrix &result = extras.consume_back();

  if (!isPacked)
    b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> columns) {
      packPanel(b, task.operands[Rhs], depth.total, columns,
                getPanel(task, columns.front().begin));
    });

  b.forEachRowTile(task.rows, schedule.getTileRows(), [&](const Span &rows) {
    b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> columns) {
      SmallVector<Vectors, 4> strips = multiplyTile(
          b, task.operands[Lhs], rows, depth,
          getPanel(task, columns.front().begin), llvm::size(columns));
      for (auto [strip, vector] : llvm::zip_equal(strips, columns))
        result.store(rows, vector,
                     applyBody(b, body, strip, extras, rows, vector));
    });
  });
}

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b,
                                                  exec::MatmulOp op) {
  return std::make_unique<MatmulEmitter>(b, op);
}
