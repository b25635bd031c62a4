//===- MatmulEmitter.cpp - Matrix products with epilogues -----------------===//
//
// A task multiplies its rows by its panels of the right operand, one register
// tile at a time. Constant weights are already panels; any other right operand
// is packed into scratch memory first.
//
// In a narrow format, a step of its own converts the left operand's rows,
// unless their producer did, and any right operand that is not constant. A tile
// then goes block by block, and its f32 totals wait on the stack while the
// registers hold integers.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "MicroKernel.h"
#include "Narrowing.h"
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
        format(exec::getFactorType(op)), dot(format, cpu),
        allRows(b.getInterval(op.getResult()[exec::Rows].getSize())),
        allColumns(b.getInterval(op.getResult()[exec::Columns].getSize())),
        depth(b.getInterval(op.getLhs()[exec::Columns].getSize())),
        width(schedule.getTileColumns()), isPacked(op.getPacked()),
        hasNarrowLhs(op.getNarrowLhs()) {}

  Int getScratchSize() const override {
    if (isPacked)
      return KernelEmitter::getScratchSize();
    return depth.end * (format.isF32() ? schedule.getTaskColumns() : width);
  }

private:
  enum Operand : uint8_t { Lhs, Rhs, FirstExtra };

  void emitTask(const Task &task) const override;
  Matrix getPanel(const Task &task, Int column) const;
  SmallVector<Vectors, 4>
  multiplyNarrow(const Task &task, const Span &rows, const Matrix &panel,
                 int64_t vectorCount, function_ref<void(Int)> prefetch) const;
  std::function<void(Int)> getPrefetcher(const Task &task, const Span &rows,
                                         Int column) const;

  /// The narrowed entry is any panels, the rows, and their second terms.
  Int getPartCount() const override {
    return getPanelCount() + divideCeil(allRows.end, getPartRows());
  }
  Int getNarrowedEntrySize() const override;
  void emitPart(const Task &task, Int part) const override;
  Int getPanelCount() const {
    return isPacked ? 0 : divideCeil(allColumns.end, width);
  }
  Int getPanelRows() const {
    return format.isF32() ? depth.end : format.getPanelRows(getDepth());
  }
  int64_t getPartRows() const;
  NarrowRows getNarrowRows(const Task &task) const {
    Pointer base =
        hasNarrowLhs ? task.operands[Lhs].at(0, 0)
                     : task.narrowed + getPanelCount() * getPanelRows() * width;
    return NarrowRows::getLeftFactor(base, format, allRows.end, getDepth());
  }
  /// The depth of a narrow product is constant.
  int64_t getDepth() const { return depth.total.getFactor(); }

  NumberFormat format;
  DotProduct dot;
  Interval allRows, allColumns, depth;
  int64_t width;
  bool isPacked, hasNarrowLhs;
};
} // namespace

/// Returns the packed right operand from `column` to the end of its panel.
Matrix MatmulEmitter::getPanel(const Task &task, Int column) const {
  Pointer panels = isPacked ? task.operands[Rhs].at(0, 0) : task.narrowed;
  if (!isPacked && format.isF32()) {
    panels = task.scratch;
    column = column - task.columns.begin;
  }
  return Matrix(panels, width)
      .from(column / width * getPanelRows(), column % width);
}

int64_t MatmulEmitter::getPartRows() const {
  constexpr int64_t kPartElements = 4096;
  return llvm::divideCeilSigned(kPartElements, getDepth() * exec::kRowGroup) *
         exec::kRowGroup;
}

Int MatmulEmitter::getNarrowedEntrySize() const {
  if (format.isF32() || hasNarrowLhs)
    return 0;
  return getPanelCount() * getPanelRows() * width +
         allRows.end * format.getRowWordsOfLinear(getDepth());
}

void MatmulEmitter::emitPart(const Task &task, Int part) const {
  auto getShare = [](const Interval &whole, Int index, int64_t size) {
    return Interval{index * size, min((index + 1) * size, whole.end),
                    whole.total};
  };
  b.when(getPanelCount() - 1 < part, [&] {
    b.forEachTile(getShare(allRows, part - getPanelCount(), getPartRows()),
                  exec::kRowGroup, [&](const Span &rows) {
                    getNarrowRows(task).fill(task.operands[Lhs], rows, rows,
                                             depth);
                  });
  });
  if (isPacked)
    return;
  b.when(part < getPanelCount(), [&] {
    b.forEachColumnTile(
        getShare(allColumns, part, width), width, [&](ArrayRef<Span> columns) {
          Matrix exact(task.scratch, width),
              panel = getPanel(task, columns.front().begin);
          packPanel(b, task.operands[Rhs], depth.total, columns, exact);
          b.loop(0, depth.end, format.getBlock(), [&](Int first) {
            Interval block{first, min(first + format.getBlock(), depth.end),
                           depth.total};
            Vectors scales =
                narrowColumns(b, format, exact, block, llvm::size(columns),
                              panel.from(first / format.getGroup(), 0));
            Int row = first / format.getBlock() + format.getWords(getDepth());
            for (auto [v, scale] : llvm::enumerate(scales))
              panel.store({row}, getPanelVector(b, int64_t(v)), {scale});
          });
        });
  });
}

SmallVector<Vectors, 4>
MatmulEmitter::multiplyNarrow(const Task &task, const Span &rows,
                              const Matrix &panel, int64_t vectorCount,
                              function_ref<void(Int)> prefetch) const {
  NarrowRows lhs = getNarrowRows(task);
  int64_t words = format.getWords(getDepth()),
          blocks = format.getScales(getDepth());
  if (!format.isInteger())
    return multiplyTile(b, dot, lhs.getWords(), rows, b.getInterval(words),
                        panel, vectorCount, {}, prefetch);

  auto loadRow = [&](Int row) {
    return llvm::map_to_vector<8>(llvm::seq(vectorCount), [&](int64_t v) {
      return panel.at(row, v * b.getLanes()).loadVector();
    });
  };
  SmallVector<SmallVector<Variable, 8>, 4> totals(vectorCount);
  for (auto &strip : totals)
    while (llvm::size(strip) < rows.bound)
      strip.emplace_back(b.splat(0.0F));

  int64_t length = format.getBlock() / format.getGroup();
  b.loop(0, blocks, 1, [&](Int block) {
    Interval part{block * length, min((block + 1) * length, words), words};
    b.loop(0, lhs.countTerms(rows, block), 1, [&](Int term) {
      SmallVector<Vectors, 4> strips = multiplyTile(
          b, dot, lhs.getWords(term), rows, part, panel, vectorCount,
          format.hasBytes() ? loadRow(block + (words + blocks)) : Vectors(),
          prefetch);
      for (auto [strip, totalStrip, scale] :
           llvm::zip_equal(strips, totals, loadRow(block + words))) {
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
  Pointer share = getPanel(task, next / width * width).at(0, 0) +
                  min(tile * stride, width - stride) * getPanelRows();
  return [=](Int k) { (share + k * stride).prefetch(); };
}

void MatmulEmitter::emitTask(const Task &task) const {
  ArrayRef<Matrix> extras =
      ArrayRef(task.operands).drop_front(FirstExtra).drop_back();

  if (!isPacked && format.isF32())
    b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> columns) {
      packPanel(b, task.operands[Rhs], depth.total, columns,
                getPanel(task, columns.front().begin));
    });

  b.forEachRowTile(task.rows, schedule.getTileRows(), [&](const Span &rows) {
    storeRows(task, rows, task.columns, [&](const Matrix &result) {
      b.forEachColumnTile(task.columns, width, [&](ArrayRef<Span> columns) {
        Matrix panel = getPanel(task, columns.front().begin);
        std::function<void(Int)> prefetch =
            getPrefetcher(task, rows, columns.front().begin);
        SmallVector<Vectors, 4> strips =
            format.isF32()
                ? multiplyTile(b, dot, task.operands[Lhs], rows, depth, panel,
                               llvm::size(columns), {}, prefetch)
                : multiplyNarrow(task, rows, panel, llvm::size(columns),
                                 prefetch);
        for (auto [strip, vector] : llvm::zip_equal(strips, columns))
          result.store(rows, vector,
                       applyBody(b, body, strip, extras, rows, vector));
      });
    });
  });
}

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b, exec::MatmulOp op,
                                                  const CPU &cpu) {
  return std::make_unique<MatmulEmitter>(b, op, cpu);
}
