//===- CommandLine.cpp - The flags that the tools share -------------------===//

#include "vitattn/Driver/CommandLine.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"
#include "vitattn/Driver/Tool.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::vitattn;
namespace cl = llvm::cl;

/// libLLVM registers hundreds of flags of its own, `--threads` among them, and
/// they must go before the first of ours arrives. Returns our category's name.
static const char *removeLLVMFlags() {
  for (cl::Option *option :
       llvm::to_vector(llvm::make_second_range(cl::getRegisteredOptions())))
    if (!llvm::is_contained({"h", "help", "help-hidden", "version"},
                            option->ArgStr))
      option->removeArgument();
  return "Options";
}

ModelFlags::ModelFlags()
    : category(removeLLVMFlags()),
      model(cl::Positional, cl::desc("MODEL"), cl::cat(category)),
      maps("attention-maps", cl::value_desc("BLOCKS"), cl::cat(category),
           cl::desc(
               "Add outputs with the attention weights of all, last or 0,5")),
      mapForm("attention-map-form", cl::init("full"), cl::value_desc("FORM"),
              cl::cat(category),
              cl::desc("full (default), mean over the heads, or the class "
                       "token's row: class")),
      dims("dim", cl::CommaSeparated, cl::value_desc("NAME=N"),
           cl::cat(category),
           cl::desc("Fix a run-time size, as in --dim=batch=8")) {}

std::string ModelFlags::findConflict() const {
  if (model.empty())
    return "no model was given";
  if (mapForm.getNumOccurrences() > 0 && maps.empty())
    return "--attention-map-form needs --attention-maps";
  return {};
}

void ModelFlags::parse(int argc, char **argv, StringRef overview) {
  initializeTool();
  parseFlags(argc, argv, overview, [&] { return findConflict(); });
}

OwningOpRef<ModuleOp> ModelFlags::load(MLIRContext *context,
                                       OwningOpRef<ModuleOp> *original) const {
  ArrayRef<std::string> bindings = dims;
  OwningOpRef<ModuleOp> module = readModel(context, model, bindings);
  if (module && original)
    *original = module->clone();
  if (!module || failed(normalizeGraph(*module, bindings)) ||
      (maps.getNumOccurrences() > 0 &&
       failed(addAttentionMaps(*module, maps, mapForm))))
    return nullptr;
  return module;
}

llvm::StringMap<int64_t> ModelFlags::getFixedSizes() const {
  llvm::StringMap<int64_t> sizes;
  for (StringRef binding : dims) {
    auto [name, digits] = binding.rsplit('=');
    llvm::to_integer(digits, sizes[toIdentifier(name)], /*Base=*/10);
  }
  return sizes;
}

static StringRef getPrecisionHelp() {
  static const std::string help =
      "The factors of products: " + Precision::list() + "; f32 by default";
  return help;
}

CompileFlags::CompileFlags()
    : name(
          "name", cl::value_desc("NAME"), cl::cat(category),
          cl::desc("The prefix of the C symbols (default: the output's stem)")),
      triple("triple", cl::value_desc("TRIPLE"), cl::cat(category),
             cl::desc("x86_64-linux-gnu (default) or aarch64-linux-gnu")),
      cpu("cpu", cl::init("native"), cl::value_desc("CPU,..."),
          cl::cat(category),
          cl::desc("native (default), x86-64-v3, x86-64-v4, znver4, ...; of "
                   "several, the model picks the best when it starts")),
      scheduleFor("schedule-for", cl::Hidden, cl::value_desc("CPU"),
                  cl::cat(category),
                  cl::desc("Use another CPU's tiles and vector width")),
      gpu("gpu", cl::init("sm_80"), cl::value_desc("GPU"), cl::cat(category),
          cl::desc("sm_80 (default; Ampere and later) or sm_90a (H100, H200)")),
      precision("precision", cl::init("f32"), cl::value_desc("TYPE"),
                cl::cat(category), cl::desc(getPrecisionHelp())),
      target("target", cl::desc("Where the model runs"), cl::cat(category),
             cl::values(clEnumValN(Target::CPU, "cpu", "a CPU (default)"),
                        clEnumValN(Target::CUDA, "cuda", "an NVIDIA GPU"))),
      noOptimize("no-optimize", cl::cat(category),
                 cl::desc("Compile the graph as written, with no fusion")),
      remarks("remarks", cl::cat(category),
              cl::desc("Say for each softmax whether it fused, and why not")),
      requireFusion("require-fusion", cl::cat(category),
                    cl::desc("Fail if any attention is not fused")),
      externalWeights(
          "external-weights", cl::cat(category),
          cl::desc("Put the weights in NAME.weights, as is done past 2 GB")),
      noFuseLayers(
          "no-fuse-layers", cl::cat(category),
          cl::desc("On a GPU, run even a small layer as three kernels")),
      matmulTile("matmul-tile", cl::CommaSeparated,
                 cl::value_desc("ROWS,COLUMNS,STAGES"), cl::cat(category),
                 cl::desc("On a GPU, prefer this tile for linears")),
      attentionTile("attention-tile", cl::CommaSeparated,
                    cl::value_desc("QUERIES,KEYS,STAGES"), cl::cat(category),
                    cl::desc("On a GPU, prefer this tile for attention")) {}

std::string CompileFlags::findConflict() const {
  const Precision *known = Precision::find(precision);
  if (!known)
    return "expected --precision=" + Precision::list();
  if (isForGPU() && known->isInteger())
    return "a GPU takes --precision=" + Precision::list(/*withIntegers=*/false);
  if (!isForGPU() && (gpu.getNumOccurrences() > 0 || noFuseLayers ||
                      !matmulTile.empty() || !attentionTile.empty()))
    return "--gpu and the flags that tune a GPU's kernels need --target=cuda";
  if (gpu.empty())
    return "expected --gpu=sm_80 or sm_90a";
  for (size_t numbers : {matmulTile.size(), attentionTile.size()})
    if (numbers != 0 && numbers != 3)
      return "expected a tile as three numbers: rows, columns and stages";
  return ModelFlags::findConflict();
}

CompileOptions CompileFlags::getOptions() const {
  PlanSettings settings{cpu,
                        isForGPU() ? gpu.getValue() : "",
                        precision,
                        !noFuseLayers,
                        llvm::to_vector(matmulTile),
                        llvm::to_vector(attentionTile)};
  if (const Architecture *architecture = Architecture::find(triple);
      architecture && cpu.getNumOccurrences() == 0)
    settings.cpu = architecture->defaultCPU;
  return {settings, name,          scheduleFor,     !noOptimize,
          remarks,  requireFusion, externalWeights, /*releaseWeights=*/false,
          triple};
}
