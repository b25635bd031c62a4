//===- Passes.td - Passes between the stages ------------------------------===//

#ifndef VITATTN_CONVERSION_PASSES_TD
#define VITATTN_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def VitAttnToExecPass : Pass<"vitattn-to-exec", "ModuleOp"> {
  let summary = "Turn the tensor graph into kernels, dispatches and buffers";
  let description = [{
    Each op that computes becomes a kernel and a dispatch. Views become the
    layouts through which kernels load and store; a view that a kernel cannot
    follow becomes a copy. Constants are evaluated into one block of weights.
  }];
  let dependentDialects = ["exec::ExecDialect"];
}

def ExecToCPUPass : Pass<"vitattn-exec-to-cpu", "ModuleOp"> {
  let summary = "Emit loops and vector code for a scheduled, planned program";
  let description = [{
    Each kernel becomes a function that runs one task, in the `scf` and `vector`
    dialects. The program becomes the functions that the C interface calls.
  }];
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

#endif // VITATTN_CONVERSION_PASSES_TD
