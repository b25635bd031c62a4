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
  void copyRows(const Task &task, const Span &rows, const Interval &columns,
                const Matrix &result) const;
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

/// A task converts one block of keys and their values.
class HeadsEmitter : public KernelEmitter {
public:
  HeadsEmitter(emitter::Builder &b, exec::QuantizeOp op)
      : KernelEmitter(b, op, op.getResult()[Rows].getSize(), 1, /*groupSize=*/1,
                      /*rowUnit=*/op.getScheduleAttr().getTaskRows()),
        layout(resultFormat, schedule.getTaskRows(),
               layouts[Keys][Columns].getSize().getFactor(),
               layouts[Values][Columns].getSize().getFactor()) {}

  ExtentSum getScratchSize() const override {
    return Extent(std::max(
        layout.keysPerBlock * schedule.getTileColumns(),
        exec::kRowGroup * layout.getKeyStride() +
            QuantizedRows::getScratchSize(layout.keys, exec::kRowGroup)));
  }

private:
  enum Operand : uint8_t { Keys, Values, Result };

  void emitTask(const Task &task) const override {
    QuantizedHeads heads(getWords(task, Result), layout,
                         b.evaluate(task.rows.total), task.entry);
    int64_t width = schedule.getTileColumns();
    heads.fill(heads.getBlock(task.rows.begin), task.operands[Keys],
               task.operands[Values], task.rows, Matrix(task.scratch, width),
               width);
  }

  HeadLayout layout;
};
} // namespace

void RowsEmitter::copyRows(const Task &task, const Span &rows,
                           const Interval &columns,
                           const Matrix &result) const {
  bool isBalanced = task.operands.size() > 2;
  b.forEachTile(columns, b.getLanes(), [&](const Span &vector) {
    Vectors strip = task.operands.front().load(rows, vector);
    if (isBalanced)
      for (auto [x, factor] :
           llvm::zip_equal(strip, task.operands[1].load(rows, vector)))
        x = x * factor;
    result.store(rows, vector, strip);
  });
}

void RowsEmitter::emitTask(const Task &task) const {
  RowLayout layout = getResultLayout();
  int64_t tile = std::min(schedule.getTileRows(), layout.getRowsAtOnce());
  b.forEachTile(task.rows, tile, [&](const Span &rows) {
    b.loop(0, layout.depth, layout.blockLength, [&](Int first) {
      Interval block{first, min(first + layout.blockLength, layout.depth),
                     layout.depth};
      storeRows(task, rows, block, [&](const Matrix &result) {
        copyRows(task, rows, block, result);
      });
    });
  });
}

void PanelsEmitter::emitTask(const Task &task) const {
  Matrix exact(task.scratch, layout.width);
  b.forEachColumnTile(task.columns, layout.width, [&](ArrayRef<Span> columns) {
    Matrix panel = getPanel(getWords(task, 1), layout.width, layout.rows,
                            columns.front().begin);
    packPanel(b, task.operands.front(), layout.depth, columns, exact);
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

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b,
                                                  exec::QuantizeOp op) {
  if (op.getArrangement() == exec::Arrangement::Panels)
    return std::make_unique<PanelsEmitter>(b, op);
  if (op.getArrangement() == exec::Arrangement::Heads)
    return std::make_unique<HeadsEmitter>(b, op);
  return std::make_unique<RowsEmitter>(b, op);
}
