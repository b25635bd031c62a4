//===- Scheduler.h - A model of tasks and tiles on a CPU --------*- C++ -*-===//

#ifndef VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_CPU_SCHEDULER_H
#define VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_CPU_SCHEDULER_H

#include "vitattn/Dialect/Exec/IR/Exec.h"
#include "vitattn/Target/CPU.h"

namespace mlir::vitattn::exec {

/// Chooses schedules from a CPU's registers and caches.
class CPUScheduler {
public:
  CPUScheduler(CPU cpu, MLIRContext *context)
      : cpu(std::move(cpu)), context(context) {}

  CPUScheduleAttr schedule(MatmulOp op) const;
  CPUScheduleAttr schedule(AttentionOp op) const;
  CPUScheduleAttr schedule(KernelOpInterface op) const;

  /// Returns the schedule that converts a scheduled kernel's keys and values.
  CPUScheduleAttr scheduleHeads(AttentionOp op) const;

private:
  CPU cpu;
  MLIRContext *context;
};

} // namespace mlir::vitattn::exec

#endif // VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_CPU_SCHEDULER_H
