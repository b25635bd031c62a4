//===- GPUToNVVM.cpp - Kernels and their host code to LLVM ----------------===//

#include "../Emitter/LoopsToLLVM.h"

#include "vitattn/Conversion/Passes.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_GPUTONVVMPASS
#include "vitattn/Conversion/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

static OpPassManager buildUpstreamPipeline() {
  OpPassManager pm(ModuleOp::getOperationName());
  OpPassManager &kernels = pm.nest<gpu::GPUModuleOp>();
  kernels.addPass(createConvertGpuOpsToNVVMOps());
  kernels.addPass(createConvertNVVMToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
  return pm;
}

namespace {
struct GPUToNVVMPass : vitattn::impl::GPUToNVVMPassBase<GPUToNVVMPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<cf::ControlFlowDialect>();
    buildUpstreamPipeline().getDependentDialects(registry);
  }

  void runOnOperation() override {
    // The arithmetic goes first, or upstream would send it to libdevice.
    OpPassManager upstream = buildUpstreamPipeline();
    if (failed(emitter::lowerLoopsToLLVM(getOperation())) ||
        failed(runPipeline(upstream, getOperation())))
      signalPassFailure();
  }
};
} // namespace
