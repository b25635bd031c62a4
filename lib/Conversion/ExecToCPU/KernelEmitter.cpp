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
      .Case<exec::AttentionOp, exec::MatmulOp>(
          [&](auto op) { return createEmitter(b, op, cpu); })
      .Case<exec::MapOp, exec::SoftmaxOp, exec::LayerNormOp, exec::ReduceOp>(
          [&](auto op) { return createEmitter(b, op); });
}

KernelEmitter::KernelEmitter(Builder &b, exec::KernelOpInterface kernel,
                             const Extent &rowCount, const Extent &columnCount,
                             int64_t groupSize)
    : b(b), schedule(kernel.getScheduleAttr()), layouts(kernel.getLayouts()),
      body(kernel->getRegion(0)), groupSize(groupSize),
      types(kernel.getValueTypes()),
      resultFormat(exec::getResultFormat(kernel)),
      rowTasks(b, rowCount, schedule.getTileRows(), schedule.getTaskRows()),
      columnTasks(b, columnCount,
                  exec::getColumnUnit(kernel, schedule.getTileColumns()),
                  schedule.getTaskColumns()) {}

Int KernelEmitter::getBatch() const {
  return b.evaluate(layouts.front()[exec::Batch].getSize());
}

Int KernelEmitter::getTaskCount() const {
  return getBatch() / groupSize * rowTasks.getCount() * columnTasks.getCount();
}

Int KernelEmitter::getScratchSize() const {
  return resultFormat.isF32()
             ? 0
             : schedule.getTileRows() * schedule.getTaskColumns();
}

void KernelEmitter::storeRows(
    const Task &task, const Span &rows, const Interval &columns,
    function_ref<void(const Matrix &)> compute) const {
  const Matrix &result = task.operands.back();
  if (resultFormat.isF32())
    return compute(result);
  Matrix exact = Matrix(task.scratch, schedule.getTaskColumns())
                     .from(0 - rows.begin, 0 - columns.begin);
  compute(exact);
  NarrowRows::getLeftFactor(result.at(0, 0), resultFormat,
                            b.evaluate(layouts.back()[exec::Rows].getSize()),
                            columns.total.getFactor())
      .fill(exact, rows, rows, columns);
}

Task KernelEmitter::getTask(const Memory &memory, Int entry) const {
  Task task;
  for (auto [buffer, type, layout] :
       llvm::zip_equal(memory.buffers, types, layouts))
    task.operands.emplace_back(b, buffer, type, layout, entry);
  task.scratch = b.getPointer(memory.scratch, b.getF32Type());
  task.narrowed = b.getPointer(memory.narrowed, b.getF32Type()) +
                  entry * getNarrowedEntrySize();
  return task;
}

void KernelEmitter::emit(Int taskIndex, const Memory &memory) const {
  // Columns vary fastest, so that a thread's consecutive tasks share rows.
  Int outer = taskIndex / columnTasks.getCount();
  Interval rows = rowTasks[outer % rowTasks.getCount()];
  Interval columns = columnTasks[taskIndex % columnTasks.getCount()];
  Int firstEntry = outer / rowTasks.getCount() * groupSize;
  b.loop(0, groupSize, 1, [&](Int member) {
    Task task = getTask(memory, firstEntry + member);
    task.rows = rows;
    task.columns = columns;
    task.member = member;
    emitTask(task);
  });
}

void KernelEmitter::emitNarrowing(Int taskIndex, const Memory &memory) const {
  emitPart(getTask(memory, taskIndex / getPartCount()),
           taskIndex % getPartCount());
}
