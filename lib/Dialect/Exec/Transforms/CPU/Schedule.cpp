//===- Schedule.cpp - Cut a CPU's kernels into tasks and tiles ------------===//

#include "Scheduler.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_CPUSCHEDULEPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

namespace {
struct CPUSchedulePass : exec::impl::CPUSchedulePassBase<CPUSchedulePass> {
  using Base::Base;
  void runOnOperation() override {
    if (getOperation()->hasAttrOfType<GPUAttr>(kTargetAttrName))
      return;
    FailureOr<CPU> target = getTargetCPU(getOperation(), cpu);
    if (failed(target))
      return signalPassFailure();
    CPUScheduler scheduler(*target, &getContext());
    for (auto kernel : getOperation().getOps<KernelOpInterface>())
      if (!kernel.getScheduleAttr())
        kernel.setScheduleAttr(scheduler.schedule(kernel));
  }
};
} // namespace
