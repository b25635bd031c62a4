//===- Compiler.h - From a model file to machine code -----------*- C++ -*-===//

#ifndef VITATTN_DRIVER_COMPILER_H
#define VITATTN_DRIVER_COMPILER_H

#include "vitattn/Dialect/VitAttn/IR/Precision.h"
#include "vitattn/Pipelines/Pipelines.h"
#include "vitattn/Target/Header.h"
#include "vitattn/Target/MachineCode.h"

#include "mlir/IR/OwningOpRef.h"

namespace mlir::vitattn {

/// Here `cpu` may list several CPUs, separated by commas.
struct CompileOptions : PlanSettings {
  /// The prefix of the exported symbols: a C identifier.
  std::string name = "model";
  /// The CPU whose tiles and vector width to use, if not `cpu`. LLVM splits
  /// vectors that are too wide, so any machine can test any CPU's kernels.
  std::string scheduleFor;
  bool optimize = true;
  bool remarks = false;
  /// Makes an attention that is not fused an error.
  bool requireFusion = false;
  /// Puts the weights in a file of their own, even if the object could hold
  /// them.
  bool externalWeights = false;
  /// Frees the model's weights as soon as they are packed. Any copy of the
  /// model loses them too.
  bool releaseWeights = false;
  /// Empty for the host's.
  std::string triple;
};

/// One run of a kernel, for reports and profiles.
struct Dispatch {
  std::string kernel;
  Location loc;
  ExtentSum flops;
  /// The precision that names a product's format. Empty for any other kernel.
  std::string format;
};

struct AttentionSummary {
  Location loc;
  Extent batch, heads, queries, keys, headSize;
  /// Empty if it is fused.
  std::string whyNotFused;
};

/// With several CPUs, the figures are those of the most capable, except that
/// `weightBytes` counts all.
struct CompiledModel {
  ExtentSum getFlops() const;

  Signature signature;
  bool isForGPU = false;
  SmallVector<AttentionSummary, 0> attentions;
  SmallVector<Dispatch> dispatches;
  /// The same for each further CPU, in order of preference.
  SmallVector<SmallVector<Dispatch>, 0> fallbackDispatches;
  int64_t weightBytes = 0;
  /// A call needs the first, and on a CPU the second for each thread.
  ExtentSum workspaceBytes, scratchBytes;
  Precision precision = kPrecisions[0];
  std::unique_ptr<MachineCode> code;
};

/// Returns a context that has the dialects, and prints diagnostics.
std::unique_ptr<MLIRContext> createContext();

/// Reads and verifies a .mlir, .mlirbc or .onnx file, and runs no pass on it.
/// Importing an ONNX file fixes the run-time sizes in `bindings`, written
/// `name=value`, and so takes them out of the list. Returns null after an
/// error.
OwningOpRef<ModuleOp> readModel(MLIRContext *context, StringRef path,
                                ArrayRef<std::string> &bindings);

/// Brings a graph to the form that all other passes expect. Its run-time sizes
/// get names, those in `bindings` are fixed, and its arithmetic becomes f32.
LogicalResult normalizeGraph(ModuleOp model, ArrayRef<std::string> bindings);

/// Runs `--vitattn-add-attention-maps`.
LogicalResult addAttentionMaps(ModuleOp model, StringRef blocks,
                               StringRef form);

/// Returns the signature of a model whose sizes have names.
Signature getSignature(ModuleOp model);

/// Runs the graph passes that `compile` would, for a single CPU.
LogicalResult optimize(ModuleOp model, const CompileOptions &options);

FailureOr<CompiledModel> compile(OwningOpRef<ModuleOp> model,
                                 const CompileOptions &options);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_COMPILER_H
