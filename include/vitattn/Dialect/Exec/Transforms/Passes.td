//===- Passes.td - Passes on kernels and buffers --------------------------===//

#ifndef VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_TD
#define VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SchedulePass : Pass<"vitattn-schedule", "ModuleOp"> {
  let summary = "Cut each kernel into tasks and register tiles";
  let description = [{
    The register tile follows from the CPU's vector registers, and the task from
    its caches and the kernel's size. The number of threads plays no part, so it
    cannot change a result.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", [{"native"}], "The CPU to schedule for">
  ];
}

def ShareKernelsPass : Pass<"vitattn-share-kernels", "ModuleOp"> {
  let summary = "Keep one of each set of equal kernels";
  let description = [{
    The blocks of a transformer differ only in their weights, so after this pass
    code size and compile time no longer depend on the depth.
  }];
}

def PlanMemoryPass : Pass<"vitattn-plan-memory", "ModuleOp"> {
  let summary = "Place every buffer in one workspace";
  let description = [{
    Buffers that are never live together share memory. One plan holds for all
    run-time sizes.
  }];
}

#endif // VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_TD
