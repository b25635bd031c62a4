//===- MatmulEmitter.cpp - Matrix products with epilogues -----------------===//
//
// A task multiplies its rows by its panels of the right operand, one register
// tile at a time. Constant weights are already panels; any other right operand
// is packed into scratch memory first.
//
// In an integer format, a tile goes block by block, and its f32 totals wait on
// the stack while the registers hold integers.
//
// A result in a format is converted as soon as a tile's rows have whole blocks.
// If the weights of those do not stay in L2, the task is a slab: its f32 rows
// stay there, and the panels pass by once.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
/// A tile that loops may update. It starts at 0.
class TileVariable {
public:
  TileVariable(emitter::Builder &b, int64_t rows, int64_t vectorCount) {
    while (llvm::size(strips) < vectorCount)
      strips.push_back(createVariables(rows, b.splat(0.0F)));
  }
  Tile operator*() const {
    return llvm::map_to_vector<4>(strips, [](ArrayRef<Variable> strip) {
      return llvm::map_to_vector<8>(strip, std::mem_fn(&Variable::operator*));
    });
  }
  void set(const Tile &tile) const { update(tile, &Variable::set); }
  void add(const Tile &tile) const {
    update(tile,
           [](const Variable &sum, Vec x) { sum.set(contractible(*sum + x)); });
  }

private:
  void update(const Tile &tile,
              const std::function<void(const Variable &, Vec)> &change) const {
    for (auto [variables, strip] : llvm::zip_equal(strips, tile))
      for (auto [variable, x] : llvm::zip_equal(variables, strip))
        change(variable, x);
  }

  SmallVector<Variables, 4> strips;
};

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
        isSlab(resultFormat && op.needsSlabs(resultFormat, cpu.l2Bytes)),
        panels(format, depth.total.getFactor(), width) {
    if (isSlab)
      stagedRows = schedule.getTaskRows();
  }

  ExtentSum getScratchSize() const override {
    return isPacked ? KernelEmitter::getScratchSize()
                    : depth.total * schedule.getTaskColumns();
  }

private:
  enum Operand : uint8_t { Lhs, Rhs, FirstExtra };

  void emitTask(const Task &task) const override;
  void computeTile(const Task &task, const Span &rows, ArrayRef<Span> columns,
                   const Matrix &result) const;
  Matrix findPanel(const Task &task, Int column) const;
  Tile multiplyQuantized(const Task &task, const Span &rows,
                         const Matrix &panel, int64_t vectorCount,
                         function_ref<void(Int)> prefetch) const;
  Tile addTerms(const QuantizedRows &lhs, const Span &rows, Int block,
                int64_t vectorCount, function_ref<Tile(Int)> multiply) const;
  std::function<void(Int)> getPrefetcher(const Task &task, const Span &rows,
                                         Int column) const;

  /// Only in f32 may the depth be a run-time size.
  Int getPanelRows() const { return format.isF32() ? depth.end : panels.rows; }

  FormatAttr format;
  std::unique_ptr<MicroKernel> kernel;
  Interval allRows, depth;
  int64_t width;
  bool isPacked, isSlab;
  PanelLayout panels;
};
} // namespace

/// Returns the packed right operand from `column` to the end of its panel.
Matrix MatmulEmitter::findPanel(const Task &task, Int column) const {
  return isPacked ? getPanel(getWords(task, Rhs), width, getPanelRows(), column)
                  : getPanel(task.scratch, width, getPanelRows(),
                             column - task.columns.begin);
}

/// Returns the sums of a block, in units of its first term's scales.
Tile MatmulEmitter::addTerms(const QuantizedRows &lhs, const Span &rows,
                             Int block, int64_t vectorCount,
                             function_ref<Tile(Int)> multiply) const {
  // A second term is rare. It goes first, and waits in memory.
  int64_t tileWidth = vectorCount * b.getLanes();
  Matrix seconds(b.allocate(b.getF32Type(), rows.bound * tileWidth), tileWidth);
  Span all{0, rows.bound, rows.bound};
  TileVariable sums(b, rows.bound, vectorCount);
  Int last = lhs.countTerms(rows, block) - 1;
  b.loop(0, last + 1, 1, [&](Int step) {
    Tile strips = multiply(last - step);
    sums.set(strips);
    b.when(step < last, [&] {
      for (auto [v, strip] : llvm::enumerate(strips))
        seconds.store(all, getPanelVector(b, int64_t(v)), strip);
    });
  });
  b.when(0 < last, [&] {
    Tile strips;
    for (int64_t v : llvm::seq(vectorCount))
      for (auto [row, sum] : llvm::enumerate(
               strips.emplace_back(seconds.load(all, getPanelVector(b, v)))))
        sum = sum * lhs.loadScale(rows[int64_t(row)], block, 1);
    sums.add(strips);
  });
  return *sums;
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

  auto multiplyBlock = [&](Int block) {
    // Equal blocks have a length that is known now.
    int64_t length = panels.blockLength / panels.entriesPerWord;
    Int end = (block + 1) * length;
    Interval part{block * length, words % length == 0 ? end : min(end, words),
                  words};
    Tile strips = addTerms(lhs, rows, block, vectorCount, [&](Int term) {
      Vectors starts =
          panels.hasStarts()
              ? panel.loadVectors(block + panels.firstStartRow, vectorCount)
              : Vectors();
      return kernel->multiply(b, {lhs.getWords(term), rows, part, panel,
                                  vectorCount, starts,
                                  lhs.loadStarts(rows, block, term), prefetch});
    });
    for (auto [strip, scale] :
         llvm::zip_equal(strips, panel.loadVectors(block + panels.firstScaleRow,
                                                   vectorCount)))
      for (auto [row, sum] : llvm::enumerate(strip))
        sum = contractible(sum * scale *
                           lhs.loadScale(rows[int64_t(row)], block));
    return strips;
  };
  if (panels.scales == 1)
    return multiplyBlock(0);
  TileVariable totals(b, rows.bound, vectorCount);
  b.loop(0, panels.scales, 1,
         [&](Int block) { totals.add(multiplyBlock(block)); });
  return *totals;
}

/// Weights come from memory, and the first row tile of a task would wait for
/// them all. So each tile fetches its share of a panel of the next task, or in
/// a slab of the next panel, a few bytes in each step of its depth.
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
  Int next = column + (isSlab ? width : task.columns.end - task.columns.begin);
  Int tile = (rows.begin - task.rows.begin + (schedule.getTileRows() - 1)) /
             schedule.getTileRows();
  Pointer share = findPanel(task, next / width * width).at(0, 0) +
                  min(tile * stride, width - stride) * getPanelRows();
  return [=](Int k) { (share + k * stride).prefetch(); };
}

void MatmulEmitter::computeTile(const Task &task, const Span &rows,
                                ArrayRef<Span> columns,
                                const Matrix &result) const {
  ArrayRef<Matrix> extras =
      ArrayRef(task.operands).drop_front(FirstExtra).drop_back();
  Matrix panel = findPanel(task, columns.front().begin);
  std::function<void(Int)> prefetch =
      getPrefetcher(task, rows, columns.front().begin);
  Tile strips =
      format.isF32()
          ? kernel->multiply(b, {task.operands[Lhs],
                                 rows,
                                 depth,
                                 panel,
                                 llvm::size(columns),
                                 {},
                                 {},
                                 prefetch})
          : multiplyQuantized(task, rows, panel, llvm::size(columns), prefetch);
  for (auto [strip, vector] : llvm::zip_equal(strips, columns))
    result.store(rows, vector,
                 applyBody(b, body, strip, extras, rows, vector,
                           /*isRough=*/format.hasBytes()));
}

void MatmulEmitter::emitTask(const Task &task) const {
  auto forEachPanel = [&](function_ref<void(ArrayRef<Span>)> visit) {
    b.forEachColumnTile(task.columns, width, visit);
  };
  auto forEachRowTile = [&](function_ref<void(const Span &)> visit) {
    b.forEachRowTile(task.rows, schedule.getTileRows(), visit);
  };

  if (!isPacked)
    forEachPanel([&](ArrayRef<Span> columns) {
      packPanel(b, task.operands[Rhs], depth.total, columns,
                findPanel(task, columns.front().begin));
    });

  if (isSlab) {
    Span slab{task.rows.begin, task.rows.end - task.rows.begin,
              schedule.getTaskRows()};
    return storeRows(task, slab, task.columns, [&](const Matrix &result) {
      forEachPanel([&](ArrayRef<Span> columns) {
        forEachRowTile([&](const Span &rows) {
          computeTile(task, rows, columns, result);
        });
      });
    });
  }
  forEachRowTile([&](const Span &rows) {
    storeRows(task, rows, task.columns, [&](const Matrix &result) {
      forEachPanel([&](ArrayRef<Span> columns) {
        computeTile(task, rows, columns, result);
      });
    });
  });
}

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b, exec::MatmulOp op,
                                                  const CPU &cpu) {
  return std::make_unique<MatmulEmitter>(b, op, cpu);
}
