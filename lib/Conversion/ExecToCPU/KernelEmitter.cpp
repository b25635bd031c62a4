//===- KernelEmitter.cpp - What every kernel's emitter has ----------------===//

#include "KernelEmitter.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

Partition::Partition(Builder &b, const Extent &size, int64_t tile,
                     int64_t limit)
    : whole(b.getInterval(size)), tile(tile),
      tiles(divideCeil(whole.end, tile)),
      count(divideCeil(tiles, limit / tile)) {}

Interval Partition::operator[](Int index) const {
  if (count.is(1))
    return whole;
  Int smallest = tiles / count, larger = tiles % count;
  auto getStart = [&](Int part) {
    Int evenly = part * smallest;
    return (evenly + min(part, larger)) * tile;
  };
  return {getStart(index), min(getStart(index + 1), whole.end), whole.total};
}

std::unique_ptr<KernelEmitter>
KernelEmitter::create(Builder &b, exec::KernelOpInterface kernel,
                      const CPU &cpu) {
  return TypeSwitch<Operation *, std::unique_ptr<KernelEmitter>>(kernel)
      .Case<exec::AttentionOp, exec::MatmulOp, exec::QuantizeOp>(
          [&](auto op) { return createEmitter(b, op, cpu); })
      .Case<exec::MapOp, exec::SoftmaxOp, exec::LayerNormOp, exec::ReduceOp>(
          [&](auto op) { return createEmitter(b, op); });
}

KernelEmitter::KernelEmitter(Builder &b, exec::KernelOpInterface kernel,
                             const Extent &rowCount, const Extent &columnCount,
                             int64_t groupSize)
    : b(b), schedule(kernel.getScheduleAttr()), layouts(kernel.getLayouts()),
      body(kernel->getRegion(0)), groupSize(groupSize),
      resultFormat(exec::getResultFormat(kernel)),
      stagedRows(schedule.getTileRows()), types(kernel.getValueTypes()),
      rowTasks(b, rowCount, schedule.getTileRows(), schedule.getTaskRows()),
      columnTasks(b, columnCount,
                  exec::getColumnUnit(kernel, schedule.getTileColumns()),
                  schedule.getTaskColumns()) {}

Int KernelEmitter::getTaskCount() const {
  return b.evaluate(layouts.front()[exec::Batch].getSize()) / groupSize *
         rowTasks.getCount() * columnTasks.getCount();
}

ExtentSum KernelEmitter::getScratchSize() const {
  if (!resultFormat)
    return {};
  return Extent(stagedRows * getStagedWidth() +
                QuantizedRows::getScratchSize(getResultLayout(), stagedRows));
}

RowLayout KernelEmitter::getResultLayout() const {
  return {resultFormat, layouts.back()[exec::Columns].getSize().getFactor()};
}

void KernelEmitter::storeRows(
    const Task &task, const Span &rows, const Interval &columns,
    function_ref<void(const Matrix &)> compute) const {
  if (!resultFormat)
    return compute(task.operands.back());
  Matrix exact = Matrix(task.scratch, getStagedWidth())
                     .from(0 - rows.begin, 0 - columns.begin);
  compute(exact);
  convertRows(task, rows, columns, [&](Int row, const Span &vector) {
    return exact.load({row}, vector).front();
  });
}

void KernelEmitter::convertRows(const Task &task, const Span &rows,
                                const Interval &columns,
                                QuantizedRows::Source source) const {
  QuantizedRows(getWords(task, layouts.size() - 1), getResultLayout(),
                b.evaluate(layouts.back()[exec::Rows].getSize()))
      .fill(source, rows, columns,
            task.scratch + stagedRows * getStagedWidth());
}

void KernelEmitter::emit(Int taskIndex, ArrayRef<Value> buffers,
                         Value scratch) const {
  // Columns vary fastest, so that a thread's consecutive tasks share rows.
  Int outer = taskIndex / columnTasks.getCount();
  Interval rows = rowTasks[outer % rowTasks.getCount()];
  Interval columns = columnTasks[taskIndex % columnTasks.getCount()];
  Int firstEntry = outer / rowTasks.getCount() * groupSize;
  b.loop(0, groupSize, 1, [&](Int member) {
    Task task{{},
              rows,
              columns,
              b.getPointer(scratch, b.getF32Type()),
              firstEntry + member,
              member,
              buffers};
    for (auto [buffer, type, layout] : llvm::zip_equal(buffers, types, layouts))
      task.operands.emplace_back(b, buffer, type, layout, task.entry);
    emitTask(task);
  });
}
