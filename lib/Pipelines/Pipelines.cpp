//===- Pipelines.cpp - The compiler's stages, by name ---------------------===//

#include "vitattn/Pipelines/Pipelines.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Dialect/Exec/Transforms/Passes.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::vitattn;

static void addSetTarget(OpPassManager &pm, const PlanSettings &settings) {
  pm.addPass(exec::createSetTargetPass(
      {settings.cpu, settings.gpu, settings.precision}));
}

void vitattn::buildOptimizePipeline(OpPassManager &pm,
                                    const PlanSettings &settings,
                                    bool remarks) {
  addSetTarget(pm, settings);
  OpPassManager &graph = pm.nest<func::FuncOp>();
  graph.addPass(createNameSizesPass());
  graph.addPass(createWidenFloatsPass());

  // Bring every spelling of attention to one form, then match that.
  graph.addPass(createComposeViewsPass());
  graph.addPass(createCSEPass());
  graph.addPass(createFoldScalesPass());
  graph.addPass(createFuseLayerNormPass());
  graph.addPass(createFuseElementwisePass());
  graph.addPass(createFuseAttentionPass({remarks}));
  graph.addPass(createNarrowWeightsPass());

  graph.addPass(createFuseEpiloguesPass());

  // Remove work by identities of real arithmetic.
  graph.addPass(createDropMasksPass());
  graph.addPass(createFoldGainsPass());
  graph.addPass(createFoldKVBiasesPass());
  graph.addPass(createNarrowRowsPass());

  graph.addPass(createMergeQKVPass());
  graph.addPass(createComposeViewsPass());
  graph.addPass(createCSEPass());

  graph.addPass(createAssignLayoutsPass());
  graph.addPass(createPackWeightsPass());
}

// A pass that is for one kind of target leaves the other kind's modules alone.
static void addLowering(OpPassManager &pm) {
  pm.addPass(createVitAttnToExecPass());
  pm.addPass(exec::createAssignFormatsPass());
  pm.addPass(exec::createInsertQuantizePass());
  pm.addPass(exec::createStoreFactorsPass());
  pm.addPass(exec::createEvaluateWeightsPass());
}

void vitattn::buildExecPipeline(OpPassManager &pm,
                                const PlanSettings &settings) {
  addSetTarget(pm, settings);
  addLowering(pm);
}

void vitattn::buildPlanPipeline(OpPassManager &pm,
                                const PlanSettings &settings) {
  addSetTarget(pm, settings);
  OpPassManager &graph = pm.nest<func::FuncOp>();
  graph.addPass(createNameSizesPass());
  graph.addPass(createWidenFloatsPass());
  graph.addPass(createDecomposePass({.onlyUnsupported = true}));
  addLowering(pm);
  pm.addPass(exec::createFuseQuantizePass());
  if (settings.fuseLayers)
    pm.addPass(exec::createFuseLayersPass());
  pm.addPass(exec::createCPUSchedulePass());
  pm.addPass(
      exec::createGPUTilePass({settings.matmulTile, settings.attentionTile}));
  pm.addPass(exec::createShareKernelsPass());
  pm.addPass(exec::createPlanMemoryPass());
}

void vitattn::buildLLVMPipeline(OpPassManager &pm, StringRef cpu) {
  pm.addPass(createExecToCPUPass({cpu.str()}));
  pm.addPass(createCSEPass());
  pm.addPass(createCPUToLLVMPass());
}

void vitattn::buildNVVMPipeline(OpPassManager &pm) {
  pm.addPass(createExecToGPUPass());
  pm.addPass(createCSEPass());
  pm.addPass(createGPUToNVVMPass());
}

void vitattn::registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, exec::ExecDialect, func::FuncDialect,
                  gpu::GPUDialect, LLVM::LLVMDialect, NVVM::NVVMDialect,
                  math::MathDialect, scf::SCFDialect, vector::VectorDialect,
                  VitAttnDialect>();
  registry.addExtension(+[](MLIRContext *context, VitAttnDialect *dialect) {
    context->loadDialect<exec::ExecDialect>();
    dialect->describeCPU = exec::CPUAttr::describe;
  });
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

namespace {
struct PlanOptions : PassPipelineOptions<PlanOptions> {
  PlanSettings getSettings() const {
    return {cpu, gpu, precision, /*fuseLayers=*/true, {}, {}};
  }

  Option<std::string> cpu{*this, "cpu",
                          llvm::cl::desc("The CPU to compile for")};
  Option<std::string> gpu{*this, "gpu",
                          llvm::cl::desc("The GPU to compile for, if any")};
  Option<std::string> precision{*this, "precision",
                                llvm::cl::desc("As in --precision")};
};

struct OptimizeOptions : PlanOptions {
  Option<bool> remarks{
      *this, "remarks",
      llvm::cl::desc("Say for each softmax whether it fused, and why not")};
};
} // namespace

void vitattn::registerPassesAndPipelines() {
  registerTransformsPasses();
  registerVitAttnPasses();
  exec::registerExecPasses();
  registerVitAttnConversionPasses();

  PassPipelineRegistration<OptimizeOptions>(
      "vitattn-optimize", "Fuse the graph and choose layouts",
      [](OpPassManager &pm, const OptimizeOptions &options) {
        buildOptimizePipeline(pm, options.getSettings(), options.remarks);
      });
  PassPipelineRegistration<PlanOptions>(
      "vitattn-to-exec",
      "Turn a graph into kernels, and give them their formats",
      [](OpPassManager &pm, const PlanOptions &options) {
        buildExecPipeline(pm, options.getSettings());
      });
  PassPipelineRegistration<PlanOptions>(
      "vitattn-plan", "Turn a graph into scheduled kernels and planned buffers",
      [](OpPassManager &pm, const PlanOptions &options) {
        buildPlanPipeline(pm, options.getSettings());
      });
  PassPipelineRegistration<PlanOptions>(
      "vitattn-to-llvm", "Lower a planned program to the LLVM dialect",
      [](OpPassManager &pm, const PlanOptions &options) {
        buildLLVMPipeline(pm, options.cpu);
      });
  PassPipelineRegistration<>("vitattn-to-nvvm",
                             "Lower a GPU's planned program to NVVM and LLVM",
                             buildNVVMPipeline);
}
