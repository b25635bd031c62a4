//===- Passes.td - Passes between the stages ------------------------------===//

#ifndef VITATTN_CONVERSION_PASSES_TD
#define VITATTN_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def VitAttnToExecPass : Pass<"vitattn-graph-to-exec", "ModuleOp"> {
  let summary = "Turn the tensor graph into kernels, dispatches and buffers";
  let description = [{
    Each op that computes becomes a kernel and a dispatch. Views become the
    layouts through which kernels load and store; a view that a kernel cannot
    follow becomes a copy. The ops that compute weights move into the program.

    Every product is still f32. If the target's kernels convert 16-bit floats as
    they load and store, casts vanish. `--vitattn-to-exec` runs this pass and
    those that give products their formats.
  }];
  let dependentDialects = ["exec::ExecDialect"];
}

def ExecToCPUPass : Pass<"vitattn-exec-to-cpu", "ModuleOp"> {
  let summary = "Emit loops and vector code for a scheduled, planned program";
  let description = [{
    Each kernel becomes a function that runs one task, in the `scf` and `vector`
    dialects. The program becomes the functions that the C interface calls.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "", "A CPU to take the target's place">
  ];
  let dependentDialects = [
    "LLVM::LLVMDialect", "arith::ArithDialect", "math::MathDialect",
    "scf::SCFDialect", "vector::VectorDialect"
  ];
}

def CPUToLLVMPass : Pass<"vitattn-cpu-to-llvm", "ModuleOp"> {
  let summary = "Lower loops and vector code to the LLVM dialect";
  let description = [{
    Transcendental functions become polynomials, so that they stay in vector
    registers. The rest is upstream's conversion.
  }];
  let dependentDialects = [
    "LLVM::LLVMDialect", "arith::ArithDialect", "cf::ControlFlowDialect",
    "math::MathDialect", "vector::VectorDialect"
  ];
}

def ExecToGPUPass : Pass<"vitattn-exec-to-gpu", "ModuleOp"> {
  let summary = "Emit GPU kernels for a tiled, planned program";
  let description = [{
    Each kernel becomes a `gpu.func`, with `nvvm` ops for copies and tensor
    cores. The program becomes the host's functions, which launch them.
  }];
  let dependentDialects = [
    "LLVM::LLVMDialect", "NVVM::NVVMDialect", "arith::ArithDialect",
    "gpu::GPUDialect", "math::MathDialect", "scf::SCFDialect"
  ];
}

def GPUToNVVMPass : Pass<"vitattn-gpu-to-nvvm", "ModuleOp"> {
  let summary = "Lower GPU kernels and their host code to NVVM and LLVM";
  let description = [{
    Transcendental functions become polynomials, so that nothing needs NVIDIA's
    libdevice. The rest is upstream's conversion.
  }];
  let dependentDialects = [
    "LLVM::LLVMDialect", "NVVM::NVVMDialect", "cf::ControlFlowDialect"
  ];
}

#endif // VITATTN_CONVERSION_PASSES_TD
