//===- QuantizeEmitter.cpp - Factors into their formats -------------------===//

#include "KernelEmitter.h"
#include "QuantizedHeads.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;
using exec::Rows, exec::Columns;

namespace {
/// A task converts a few whole rows.
class RowsEmitter : public KernelEmitter {
public:
  RowsEmitter(emitter::Builder &b, exec::QuantizeOp op)
      : KernelEmitter(b, op, op.getResult()[Rows].getSize(), 1) {}

private:
  void emitTask(const Task &task) const override;
  Vectors loadBalanced(const Task &task, const Span &rows,
                       const Span &vector) const;
};

/// A task packs one panel in f32, and converts that block by block.
class PanelsEmitter : public KernelEmitter {
public:
  PanelsEmitter(emitter::Builder &b, exec::QuantizeOp op)
      : KernelEmitter(b, op, 1, op.getResult()[Columns].getSize()),
        layout(resultFormat, op.getResult()[Rows].getSize().getFactor(),
               schedule.getTileColumns()) {}

  ExtentSum getScratchSize() const override {
    return Extent(layout.depth * layout.width);
  }

private:
  void emitTask(const Task &task) const override;

  PanelLayout layout;
};

/// A task converts a few blocks of keys and their values.
class HeadsEmitter : public KernelEmitter {
public:
  HeadsEmitter(emitter::Builder &b, exec::QuantizeOp op, const CPU &cpu)
      : KernelEmitter(b, op, op.getResult()[Rows].getSize(), 1),
        layout(resultFormat, schedule.getTileRows(),
               layouts[Keys][Columns].getSize().getFactor(),
               layouts[Values][Columns].getSize().getFactor()),
        kernel(MicroKernel::choose(resultFormat, cpu, schedule.getLanes())) {}

  ExtentSum getScratchSize() const override {
    return Extent(
        std::max(layout.keysPerBlock * schedule.getTileColumns(),
                 layout.keys.depth * exec::kKeyVectors * b.getLanes()));
  }

private:
  enum Operand : uint8_t { Keys, Values, Result };

  void emitTask(const Task &task) const override {
    QuantizedHeads(getWords(task, Result), layout, *kernel,
                   b.evaluate(task.rows.total), task.entry)
        .fill(task.operands[Keys], task.operands[Values], task.rows,
              task.scratch, schedule.getTileColumns());
  }

  HeadLayout layout;
  std::unique_ptr<MicroKernel> kernel;
};
} // namespace

Vectors RowsEmitter::loadBalanced(const Task &task, const Span &rows,
                                  const Span &vector) const {
  Vectors strip = task.operands.front().load(rows, vector);
  if (task.operands.size() > 2)
    for (auto [x, factor] :
         llvm::zip_equal(strip, task.operands[1].load(rows, vector)))
      x = x * factor;
  return strip;
}

void RowsEmitter::emitTask(const Task &task) const {
  RowLayout layout = getResultLayout();
  Interval depth = b.getInterval(layout.depth);
  b.forEachTile(task.rows, schedule.getTileRows(), [&](const Span &rows) {
    if (task.operands.front().hasVectorRows())
      return convertRows(task, rows, depth, [&](Int row, const Span &vector) {
        return loadBalanced(task, {row}, vector).front();
      });
    // Other rows are slow to read, so that is done only once.
    storeRows(task, rows, depth, [&](const Matrix &result) {
      b.forEachTile(depth, b.getLanes(), [&](const Span &vector) {
        result.store(rows, vector, loadBalanced(task, rows, vector));
      });
    });
  });
}

void PanelsEmitter::emitTask(const Task &task) const {
  Matrix exact(task.scratch, layout.width);
  b.forEachColumnTile(task.columns, layout.width, [&](ArrayRef<Span> columns) {
    Matrix panel = getPanel(getWords(task, task.operands.size() - 1),
                            layout.width, layout.rows, columns.front().begin);
    packPanel(b, task.operands.front(), layout.depth, columns, exact,
              [&](Vec weight, Int row) {
                if (task.operands.size() == 2)
                  return weight;
                return weight * (b.splat(1.0F) /
                                 task.operands[1].at(row, 0).loadSplat());
              });
    b.loop(0, layout.depth, layout.blockLength, [&](Int first) {
      Interval block{first, min(first + layout.blockLength, layout.depth),
                     layout.depth};
      Vectors scales =
          quantizeColumns(b, resultFormat, exact, block, llvm::size(columns),
                          panel.from(first / layout.entriesPerWord, 0))
              .scales;
      panel.storeVectors(first / layout.blockLength + layout.firstScaleRow,
                         scales);
    });
  });
}

std::unique_ptr<KernelEmitter>
cpu::createEmitter(Builder &b, exec::QuantizeOp op, const CPU &cpu) {
  if (op.getArrangement() == exec::Arrangement::Panels)
    return std::make_unique<PanelsEmitter>(b, op);
  if (op.getArrangement() == exec::Arrangement::Heads)
    return std::make_unique<HeadsEmitter>(b, op, cpu);
  return std::make_unique<RowsEmitter>(b, op);
}
