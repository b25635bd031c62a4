//===- Passes.td - Passes on kernels and buffers --------------------------===//

#ifndef VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_TD
#define VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SchedulePass : Pass<"vitattn-schedule", "ModuleOp"> {
  let summary = "Cut each of a CPU's kernels into tasks and register tiles";
  let description = [{
    The register tile follows from the CPU's vector registers, and the task from
    its caches and the kernel's size. The number of threads plays no part, so it
    cannot change a result.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", [{"native"}], "The CPU to schedule for">
  ];
}

def FuseNarrowingPass : Pass<"vitattn-fuse-narrowing", "ModuleOp"> {
  let summary = "Have a CPU's kernel store its result in its readers' format";
  let description = [{
    A layer norm or a linear whose result is read only by linears of one narrow
    format converts each few rows as it finishes them. The f32 values never
    leave the L1 cache, and the readers lose a step and its barrier.

    A linear's task must then be whole blocks wide, so it does this only for
    bytes, whose blocks are short.
  }];
}

def FuseLayersPass : Pass<"vitattn-fuse-layers", "ModuleOp"> {
  let summary = "Run a narrow attention layer as one GPU kernel";
  let description = [{
    A projection, an attention and a projection become one `exec.layer` when
    nothing else reads what passes between them, and a sequence and one head's
    weights fit on a multiprocessor: at most 128 tokens and 128 channels.
  }];
}

def TilePass : Pass<"vitattn-tile", "ModuleOp"> {
  let summary = "Cut each of a GPU's products into thread blocks";
  let description = [{
    Of the tiles that fit in registers and shared memory, a cost model picks the
    fastest for the kernel's shape. Each option gives rows, columns and stages,
    and wins over the model in every kernel where that tile is a candidate.
  }];
  let options = [
    ListOption<"matmul", "matmul", "int64_t", "The tile to prefer for matmuls">,
    ListOption<"attention", "attention", "int64_t",
               "The tile to prefer for attention">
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
