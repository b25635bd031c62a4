//===- GPUToNVVM.cpp - Kernels and their host code to LLVM ----------------===//

#include "vitattn/Conversion/Emitter/LoopsToLLVM.h"
#include "vitattn/Conversion/Passes.h"
#include "vitattn/Runtime/CUDADriver.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_GPUTONVVMPASS
#include "vitattn/Conversion/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

/// A kernel's generic pointers are its tensor maps. These are passed by value,
/// and TMA must read them where the launch put them, not in a thread's copy. A
/// `gpu.func` cannot say either.
static void markTensorMaps(LLVM::LLVMFuncOp kernel) {
  Builder b(kernel);
  Type bytes = LLVM::LLVMArrayType::get(b.getI8Type(), sizeof(cuda::TensorMap));
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes()))
    if (type == b.getType<LLVM::LLVMPointerType>())
      function_interface_impl::setArgAttrs(
          kernel, index,
          {{"llvm.byval", TypeAttr::get(bytes)},
           {"llvm.align", b.getI64IntegerAttr(alignof(cuda::TensorMap))},
           {"nvvm.grid_constant", b.getUnitAttr()}});
}

/// Upstream's pass would insist on libdevice for such ops as `llvm.intr.fabs`,
/// so this uses only its patterns.
static LogicalResult lowerKernels(gpu::GPUModuleOp kernels) {
  MLIRContext *context = kernels.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateGpuToNVVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addLegalOp<gpu::GPUModuleOp>();
  if (failed(applyFullConversion(kernels, target, std::move(patterns))))
    return failure();

  // Some NVVM ops have no intrinsic, and become inline assembly.
  RewritePatternSet assembly(context);
  populateNVVMToLLVMConversionPatterns(assembly);
  walkAndApplyPatterns(kernels, std::move(assembly));
  llvm::for_each(kernels.getOps<LLVM::LLVMFuncOp>(), markTensorMaps);
  return success();
}

namespace {
struct GPUToNVVMPass : vitattn::impl::GPUToNVVMPassBase<GPUToNVVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(emitter::lowerLoopsToLLVM(module)))
      return signalPassFailure();
    for (auto kernels : module.getOps<gpu::GPUModuleOp>())
      if (failed(lowerKernels(kernels)))
        return signalPassFailure();

    SmallVector<UnrealizedConversionCastOp> casts;
    module.walk(
        [&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
    reconcileUnrealizedCasts(casts);
  }
};
} // namespace
