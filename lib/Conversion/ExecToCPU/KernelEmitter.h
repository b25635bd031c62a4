//===- KernelEmitter.h - What every kernel's emitter has --------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_KERNELEMITTER_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_KERNELEMITTER_H

#include "MicroKernels/MicroKernel.h"
#include "QuantizedRows.h"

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
  /// The batch entry, and its position in a group that one task goes through in
  /// order.
  Int entry, member;
  /// Where each operand's buffer starts.
  ArrayRef<Value> buffers;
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
  virtual ExtentSum getScratchSize() const;
  void emit(Int taskIndex, ArrayRef<Value> buffers, Value scratch) const;

protected:
  /// The grid covers a matrix of `rowCount` by `columnCount`. A count of 1
  /// leaves that dimension to each task. A task takes `groupSize` batch
  /// entries.
  KernelEmitter(Builder &b, exec::KernelOpInterface kernel,
                const Extent &rowCount, const Extent &columnCount,
                int64_t groupSize = 1);

  virtual void emitTask(const Task &task) const = 0;

  /// Has `compute` store some rows of the result, at most `stagedRows`, in the
  /// matrix that it is given. If the result has a format, they pass through
  /// scratch.
  void storeRows(const Task &task, const Span &rows, const Interval &columns,
                 function_ref<void(const Matrix &)> compute) const;

  /// Stores rows that need no staging in the result's format.
  void convertRows(const Task &task, const Span &rows, const Interval &columns,
                   QuantizedRows::Source source) const;

  RowLayout getResultLayout() const;

  /// Returns the words of an operand that is stored in a format.
  Pointer getWords(const Task &task, size_t operand) const {
    return b.getPointer(task.buffers[operand], b.getF32Type());
  }

  Builder &b;
  exec::CPUScheduleAttr schedule;
  SmallVector<Layout> layouts;
  Region &body;
  int64_t groupSize;
  /// Null unless the result is stored in a format.
  FormatAttr resultFormat;
  int64_t stagedRows;

private:
  /// One more line keeps the rows of a tile in different sets of the cache.
  int64_t getStagedWidth() const {
    return schedule.getTaskColumns() + kLineWords;
  }

  SmallVector<Type> types;
  Partition rowTasks, columnTasks;
};

std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::AttentionOp op,
                                             const CPU &cpu);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::LayerNormOp op);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::MapOp op);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::MatmulOp op,
                                             const CPU &cpu);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::QuantizeOp op,
                                             const CPU &cpu);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::ReduceOp op);
std::unique_ptr<KernelEmitter> createEmitter(Builder &b, exec::SoftmaxOp op);

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_KERNELEMITTER_H
