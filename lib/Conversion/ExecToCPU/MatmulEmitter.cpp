//===- MatmulEmitter.cpp - Matrix products with epilogues -----------------===//
//
// A task multiplies its rows by its panels of the right operand, one register
// tile at a time. Constant weights are already panels; any other right operand
// is packed into scratch memory first.
//
// In an integer format, a tile goes block by block, and its f32 totals wait on
// the stack while the registers hold integers.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
class MatmulEmitter : public KernelEmitter {
public:
  MatmulEmitter(emitter::Builder &b, exec::MatmulOp op, const CPU &cpu)
      : KernelEmitter(b, op, op.getResult()[exec::Rows].getSize(),
                      op.getResult()[exec::Columns].getSize()),
        format(exec::getFactorFormat(op)),
        kernel(MicroKernel::choose(format, cpu, schedule.getLanes())),
        allRows(b.getInterval(op.getResult()[exec::Rows].getSize())),
        depth(b.getInterval(op.getLhs()[exec::Columns].getSize())),
        width(schedule.getTileColumns()), isPacked(op.getPacked()),
        panels(format, depth.total.getFactor(), width) {}

  ExtentSum getScratchSize() const override {
    return isPacked ? KernelEmitter::getScratchSize()
                    : depth.total * schedule.getTaskColumns();
  }

private:
  enum Operand : uint8_t { Lhs, Rhs, FirstExtra };

  void emitTask(const Task &task) const override;
  Matrix findPanel(const Task &task, Int column) const;
  Tile multiplyQuantized(const Task &task, const Span &rows,
                         const Matrix &panel, int64_t vectorCount,
                         function_ref<void(Int)> prefetch) const;
  std::function<void(Int)> getPrefetcher(const Task &task, const Span &rows,
                                         Int column) const;

  /// Only in f32 may the depth be a run-time size.
  Int getPanelRows() const { return format.isF32() ? depth.end : panels.rows; }

  FormatAttr format;
  std::unique_ptr<MicroKernel> kernel;
  Interval allRows, depth;
  int64_t width;
  bool isPacked;
  PanelLayout panels;
};
} // namespace

/// Returns the packed right operand from `column` to the end of its panel.
Matrix MatmulEmitter::findPanel(const Task &task, Int column) const {
  return isPacked ? getPanel(getWords(task, Rhs), width, getPanelRows(), column)
                  : getPanel(task.scratch, width, getPanelRows(),
                             column - task.columns.begin);
}

Tile MatmulEmitter::multiplyQuantized(const Task &task, const Span &rows,
                                      const Matrix &panel, int64_t vectorCount,
                                      function_ref<void(Int)> prefetch) const {
  QuantizedRows lhs(getWords(task, Lhs), {format, panels.depth}, allRows.end);
  int64_t words = panels.words;
  if (!format.isInteger())
    return kernel->multiply(b, {lhs.getWords(),
                                rows,
                                b.getInterval(words),
                                panel,
                                vectorCount,
                                {},
                                {},
                                prefetch});

  auto loadRow = [&](Int row) { return panel.loadVectors(row, vectorCount); };
  auto totals = llvm::map_to_vector<4>(llvm::seq(vectorCount), [&](int64_t) {
    return createVariables(rows.bound, b.splat(0.0F));
  });

  int64_t length = panels.blockLength / panels.entriesPerWord;
  b.loop(0, panels.scales, 1, [&](Int block) {
    // Equal blocks have a length that is known now.
    Int end = (block + 1) * length;
    Interval part{block * length, words % length == 0 ? end : min(end, words),
                  words};
    b.loop(0, lhs.countTerms(rows, block), 1, [&](Int term) {
      Vectors starts = panels.hasStarts()
                           ? loadRow(block + panels.firstStartRow)
                           : Vectors();
      Tile strips = kernel->multiply(
          b, {lhs.getWords(term), rows, part, panel, vectorCount, starts,
              lhs.loadStarts(rows, block, term), prefetch});
      for (auto [strip, totalStrip, scale] : llvm::zip_equal(
               strips, totals, loadRow(block + panels.firstScaleRow))) {
        // An infinite weight has had its effect in the first term.
        Vec finite =
            select(term < 1, scale,
                   select(scale > b.splat(std::numeric_limits<float>::max()),
                          b.splat(0.0F), scale));
        for (auto [row, sum, total] : llvm::enumerate(strip, totalStrip))
          total.set(fma(sum * finite,
                        lhs.loadScale(rows[int64_t(row)], block, term),
                        *total));
      }
    });
  });
  return llvm::map_to_vector<4>(totals, [](ArrayRef<Variable> strip) {
    return llvm::map_to_vector<8>(strip, std::mem_fn(&Variable::operator*));
  });
}

/// Weights come from memory, and the first row tile of a task would wait for
/// them all. So each tile fetches its share of a panel of the next task, a few
/// bytes in each step of its depth.
std::function<void(Int)> MatmulEmitter::getPrefetcher(const Task &task,
                                                      const Span &rows,
                                                      Int column) const {
  if (!isPacked)
    return [](Int) {};
  int64_t tiles = std::min(schedule.getTaskRows(),
                           allRows.total.estimate(schedule.getTaskRows())) /
                  schedule.getTileRows();
  auto stride = int64_t(llvm::PowerOf2Ceil(
      llvm::divideCeilSigned(width, std::max<int64_t>(tiles, 1))));
  Int next = column + (task.columns.end - task.columns.begin);
  Int tile = (rows.begin - task.rows.begin + (schedule.getTileRows() - 1)) /
             schedule.getTileRows();
  Pointer share = findPanel(task, next / width * width).at(0, 0) +
                  min(tile * stride, width - stride) * getPanelRows();
  return [=](Int k) { (share + k * stride).prefetch(); };
}

void MatmulEmitter::emitTask(const Task &task) const {
  ArrayRef<Matrix> extras =
      ArrayRef(task.operands).drop_front(FirstExtra).drop_back();

  if (!isPacked)
    b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> columns) {
      packPanel(b, task.operands[Rhs], depth.total, columns,
                findPanel(task, columns.front().begin));
    });

  b.forEachRowTile(task.rows, schedule.getTileRows(), [&](const Span &rows) {
    storeRows(task, rows, task.columns, [&](const Matrix &result) {
      b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> columns) {
        Matrix panel = findPanel(task, columns.front().begin);
        std::function<void(Int)> prefetch =
            getPrefetcher(task, rows, columns.front().begin);
        Tile strips = format.isF32()
                          ? kernel->multiply(b, {task.operands[Lhs],
                                                 rows,
                                                 depth,
                                                 panel,
                                                 llvm::size(columns),
                                                 {},
                                                 {},
                                                 prefetch})
                          : multiplyQuantized(task, rows, panel,
                                              llvm::size(columns), prefetch);
        for (auto [strip, vector] : llvm::zip_equal(strips, columns))
          result.store(rows, vector,
                       applyBody(b, body, strip, extras, rows, vector,
                                 /*isRough=*/format.hasBytes()));
      });
    });
  });
}

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b, exec::MatmulOp op,
                                                  const CPU &cpu) {
  return std::make_unique<MatmulEmitter>(b, op, cpu);
}
