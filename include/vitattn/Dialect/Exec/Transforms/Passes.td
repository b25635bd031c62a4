//===- Passes.td - Passes on kernels and buffers --------------------------===//

#ifndef VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_TD
#define VITATTN_DIALECT_EXEC_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SetTargetPass : Pass<"vitattn-set-target", "ModuleOp"> {
  let summary = "Say what machine and precision the module is compiled for";
  let description = [{
    Writes the module's `vitattn.target`, which the other passes read. What no
    option names stays as it was, at first this CPU and f32. `--vitattn-optimize`,
    `--vitattn-to-exec` and `--vitattn-plan` start with this pass, and take its
    options.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "", "The CPU to compile for">,
    Option<"gpu", "gpu", "std::string", "", "The GPU to compile for, in its place">,
    Option<"precision", "precision", "std::string", "", "As in --precision">
  ];
  let dependentDialects = ["ExecDialect"];
}

def AssignFormatsPass : Pass<"vitattn-assign-formats", "ModuleOp"> {
  let summary = "Give each of a CPU's products the format that suits it";
  let description = [{
    The target's precision allows an error; it does not demand one. A product
    takes a more accurate format wherever that is no slower, or where bytes
    would lose too much, as in a model's first block. A module for a GPU stays
    as it is.
  }];
}

def InsertQuantizePass : Pass<"vitattn-insert-quantize", "ModuleOp"> {
  let summary = "Convert the factors of a CPU's products to their formats";
  let description = [{
    A constant's buffer takes the format, and for integers a balance. Other
    weights get their balance from an `exec.reduce`. Any factor that is not
    constant passes through an `exec.quantize`, which products share if they read
    the same elements with the same balance. A module for a GPU stays as it is.
  }];
}

def StoreFactorsPass : Pass<"vitattn-store-factors", "ModuleOp"> {
  let summary = "Give a GPU's products their format, and store factors in it";
  let description = [{
    A GPU's kernels convert as they load and store. So weights, and buffers that
    only products read, simply take the format. Each block of a wide linear reads
    the same operands, so any others pass once through an `exec.quantize`. A
    module for a CPU stays as it is.
  }];
}

def EvaluateWeightsPass : Pass<"vitattn-evaluate-weights", "ModuleOp"> {
  let summary = "Compute every weight, straight into its place in one block";
  let description = [{
    Each `exec.constant` becomes an `exec.weights`, and the graph ops disappear.
  }];
}

def CPUSchedulePass : Pass<"vitattn-schedule", "ModuleOp"> {
  let summary = "Cut each of a CPU's kernels into tasks and register tiles";
  let description = [{
    The register tile follows from the CPU's vector registers, and the task from
    its caches and the kernel's size. The number of threads plays no part, so it
    cannot change a result. A module for a GPU stays as it is.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "", "A CPU to take the target's place">
  ];
}

def FuseQuantizePass : Pass<"vitattn-fuse-narrowing", "ModuleOp"> {
  let summary = "Merge an `exec.quantize` into the kernel that makes its input";
  let description = [{
    A layer norm or a linear whose result only goes into a quantization of rows
    converts each few rows as it finishes them. The f32 values never leave the
    core's caches, and the program loses a dispatch and its barrier.

    A linear's task must then be whole blocks wide, so it does this only for
    bytes. If the weights of one block do not fit in the L2 cache, it works in
    slabs of rows that do, which pays only for long sequences.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FuseLayersPass : Pass<"vitattn-fuse-layers", "ModuleOp"> {
  let summary = "Run a small attention layer as one GPU kernel";
  let description = [{
    A projection, an attention and a projection become one `exec.layer` when
    nothing else reads what passes between them, and a sequence and one head's
    weights fit on a multiprocessor: at most 128 tokens and 128 channels. A
    module for a CPU stays as it is.
  }];
}

def GPUTilePass : Pass<"vitattn-tile", "ModuleOp"> {
  let summary = "Cut each of a GPU's products into thread blocks";
  let description = [{
    Of the tiles that fit in registers and shared memory, a cost model picks the
    fastest for the kernel's shape. Each option gives rows, columns and stages,
    and wins over the model in every kernel where that tile is a candidate. A
    module for a CPU stays as it is.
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
