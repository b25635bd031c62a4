//===- KernelEmitter.h - What every kernel's emitter has --------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_KERNELEMITTER_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_KERNELEMITTER_H

#include "DotProduct.h"
#include "Narrowing.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include <memory>

namespace mlir::vitattn::cpu {

/// A dimension cut into parts of at most `limit` indices, which are whole tiles
/// and as equal as possible.
class Partition {
public:
  Partition(Builder &b, const Extent &size, int64_t tile, int64_t limit);

  Int getCount() const { return count; }
  Interval operator[](Int index) const;

private:
  Interval whole;
  int64_t tile;
  Int tiles, count;
};

/// What one task works on.
struct Task {
  /// The task's entry of each operand, in the order of the dispatch.
  SmallVector<Matrix, 0> operands;
  Interval rows, columns;
  /// Floats that only this thread uses.
  Pointer scratch;
  /// The entry's factors in a narrow format, which all its tasks share.
  Pointer narrowed;
  /// The entry's position in a group that one task goes through in order.
  Int member;
};

/// The addresses that a kernel's function is given.
struct Memory {
  SmallVector<Value> buffers;
  Value scratch, narrowed;
};

/// Emits the code of one kernel. A kernel is a grid of tasks over its batch,
/// rows and columns; each result element belongs to one task, so tasks may run
/// in any order on any thread.
class KernelEmitter {
public:
  /// Returns the emitter for `kernel`, which must have a schedule.
  static std::unique_ptr<KernelEmitter>
  create(Builder &b, exec::KernelOpInterface kernel, const CPU &cpu);
  virtual ~KernelEmitter() = default;

  Int getTaskCount() const;
  /// Returns how many floats of scratch memory a task needs.
  virtual Int getScratchSize() const;
  void emit(Int taskIndex, const Memory &memory) const;

  /// A kernel in a narrow format has a step before that, whose tasks convert
  /// its factors into memory that no worker owns.
  Int getNarrowingTaskCount() const { return getBatch() * getPartCount(); }
  Int getNarrowedSize() const { return getBatch() * getNarrowedEntrySize(); }
  void emitNarrowing(Int taskIndex, const Memory &memory) const;

protected:
  /// The grid covers a matrix of `rowCount` by `columnCount`. A count of 1
  /// leaves that dimension to each task. A task takes `groupSize` batch
  /// entries.
  KernelEmitter(Builder &b, exec::KernelOpInterface kernel,
                const Extent &rowCount, const Extent &columnCount,
                int64_t groupSize = 1);

  virtual void emitTask(const Task &task) const = 0;

  /// Has `compute` store some rows of the result, at most a tile's, in the
  /// matrix that it is given. In a narrow format they pass through scratch.
  void storeRows(const Task &task, const Span &rows, const Interval &columns,
                 function_ref<void(const Matrix &)> compute) const;

  /// Returns how many tasks convert one batch entry, and the floats they fill.
  virtual Int getPartCount() const { return 0; }
  virtual Int getNarrowedEntrySize() const { return 0; }
  virtual void emitPart(const Task &task, Int part) const {}

  Builder &b;
  exec::ScheduleAttr schedule;
  SmallVector<Layout> layouts;
  Region &body;
  int64_t groupSize;

private:
  Int getBatch() const;
  Task getTask(const Memory &memory, Int entry) const;

  SmallVector<Type> types;
  NumberFormat resultFormat;
  Partition rowTasks, columnTasks;
};

std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::AttentionOp op,
                                             const CPU &cpu);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::LayerNormOp op);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::MapOp op);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::MatmulOp op,
                                             const CPU &cpu);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::ReduceOp op);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::SoftmaxOp op);

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_KERNELEMITTER_H
