//===- GPUToNVVM.cpp - Kernels and their host code to LLVM ----------------===//

#include "../Emitter/LoopsToLLVM.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Runtime/CUDADriver.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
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

/// A kernel's generic pointers are its tensor maps. These are passed by value,
/// and TMA must read them where the launch put them, not in a thread's copy. A
/// `gpu.func` cannot say either.
static void markTensorMaps(LLVM::LLVMFuncOp kernel) {
  Builder b(kernel);
  Type bytes = LLVM::LLVMArrayType::get(b.getI8Type(), sizeof(cuda::TensorMap));
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes()))
    if (type == b.getType<LLVM::LLVMPointerType>())
      function_interface_impl::setArgAttrs(kernel, index,
                         {{"llvm.byval", TypeAttr::get(bytes)},
                          {"llvm.align", b.getI64IntegerAttr(alignof(cuda::TensorMap))},
                          {"nvvm.grid_constant", b.getUnitAttr()}});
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
      return signalPassFailure();
    for (auto kernels : getOperation().getOps<gpu::GPUModuleOp>())
      llvm::for_each(kernels.getOps<LLVM::LLVMFuncOp>(), markTensorMaps);
  }
};
} // namespace
