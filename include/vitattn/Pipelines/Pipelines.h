//===- Pipelines.h - The compiler's stages, by name -------------*- C++ -*-===//
//
// The tools run exactly these, so `vitattn-opt` can stop after any of them.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_PIPELINES_PIPELINES_H
#define VITATTN_PIPELINES_PIPELINES_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::vitattn {

/// What a program is planned for.
struct PlanSettings {
  /// The options of `--vitattn-set-target`. Where they are empty, the module
  /// keeps its own. A `gpu` wins over a `cpu`.
  std::string cpu = "native", gpu, precision = "f32";
  /// The rest apply only to a GPU.
  bool fuseLayers = true;
  /// The options of `--vitattn-tile`.
  SmallVector<int64_t> matmulTile, attentionTile;
};

/// `--vitattn-optimize`: fuses the graph and chooses layouts.
void buildOptimizePipeline(OpPassManager &pm, const PlanSettings &settings,
                           bool remarks);

/// `--vitattn-to-exec`: from a normalized graph to kernels with their formats.
void buildExecPipeline(OpPassManager &pm, const PlanSettings &settings);

/// `--vitattn-plan`: from any graph to scheduled kernels and planned buffers.
void buildPlanPipeline(OpPassManager &pm, const PlanSettings &settings);

/// `--vitattn-to-llvm`: from there to the LLVM dialect. Any `cpu` gives the
/// instructions, in place of the CPU that the program was planned for.
void buildLLVMPipeline(OpPassManager &pm, StringRef cpu);

/// `--vitattn-to-nvvm`: the same for a GPU, whose kernels also use NVVM.
void buildNVVMPipeline(OpPassManager &pm);

/// Adds every dialect that some stage uses.
void registerDialects(DialectRegistry &registry);

/// Gives every pass and pipeline its command-line flag.
void registerPassesAndPipelines();

} // namespace mlir::vitattn

#endif // VITATTN_PIPELINES_PIPELINES_H
