//===- Compiler.cpp - From a model file to machine code -------------------===//

#include "vitattn/Driver/Compiler.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Dialect/Exec/Transforms/Passes.h"
#include "vitattn/Dialect/VitAttn/Transforms/AttentionSites.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"
#include "vitattn/Driver/CPUList.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Driver/Parsing.h"
#include "vitattn/Driver/Progress.h"
#include "vitattn/Import/ONNX.h"
#include "vitattn/Runtime/Workspace.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::vitattn;

std::unique_ptr<MLIRContext> vitattn::createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  context->getDiagEngine().registerHandler(printDiagnostic);
  return context;
}

OwningOpRef<ModuleOp> vitattn::readModel(MLIRContext *context, StringRef path,
                                         ArrayRef<std::string> &bindings) {
  std::unique_ptr<llvm::MemoryBuffer> file = readFile(context, path);
  if (!file)
    return nullptr;
  Progress progress("reading the model");
  if (llvm::sys::path::extension(path).equals_insensitive(".onnx"))
    return importONNX(context, std::move(file), path,
                      std::exchange(bindings, {}));
  return parseModel(context, std::move(file));
}

static LogicalResult runPipeline(ModuleOp module,
                                 function_ref<void(OpPassManager &)> build) {
  PassManager pm(module.getContext());
  build(pm);
  return pm.run(module);
}

static LogicalResult runOnGraph(ModuleOp model, std::unique_ptr<Pass> pass) {
  if (failed(getGraph(model)))
    return failure();
  return runPipeline(model, [&](OpPassManager &pm) {
    pm.addNestedPass<func::FuncOp>(std::move(pass));
  });
}

LogicalResult vitattn::normalizeGraph(ModuleOp model,
                                      ArrayRef<std::string> bindings) {
  return failure(failed(runOnGraph(model, createNameSizesPass(
                                              {llvm::to_vector(bindings)}))) ||
                 failed(runOnGraph(model, createWidenFloatsPass())));
}

LogicalResult vitattn::addAttentionMaps(ModuleOp model, StringRef blocks,
                                        StringRef form) {
  return runOnGraph(model,
                    createAddAttentionMapsPass({blocks.str(), form.str()}));
}

static func::FuncOp getFunction(ModuleOp model) {
  return *model.getOps<func::FuncOp>().begin();
}

Signature vitattn::getSignature(ModuleOp model) {
  func::FuncOp function = getFunction(model);
  return {function.getFunctionType(), getSizeNames(function)};
}

ExtentSum CompiledModel::getFlops() const {
  ExtentSum total;
  for (const Dispatch &dispatch : dispatches)
    total += dispatch.flops;
  return total;
}

/// Without F16C, LLVM would call its runtime library to convert.
static LogicalResult checkTypes(func::FuncOp function, const CPU &cpu) {
  bool hasHalves = false;
  function.walk([&](Operation *op) {
    auto isConverted = [](Value x) {
      return x.getType().isF16() && !x.getDefiningOp<arith::TruncFOp>();
    };
    hasHalves |= isa<YieldOp>(op)
                     ? op->getOperand(0).getType().isF16()
                     : llvm::any_of(op->getOperands(), isConverted);
  });
  if (hasHalves && !cpu.convertsHalves())
    return emitError(function.getLoc(), "float16 tensors need a CPU with F16C; "
                                        "use --cpu=x86-64-v3 or later");
  return success();
}

static LogicalResult summarizeAttentions(func::FuncOp function,
                                         const CompileOptions &options,
                                         CompiledModel &compiled) {
  std::optional<int64_t> maxHeadSize = getTarget(function)->getMaxHeadSize();
  bool isAcceptable = true;
  for (const AttentionSite &site : findAttentionSites(function)) {
    auto softmax = dyn_cast<SoftmaxOp>(site.op);
    std::string reason = softmax ? explainNotFused(softmax).str() : "";
    if (auto attention = dyn_cast<AttentionOp>(site.op);
        attention && maxHeadSize && attention.hasHeadsAbove(*maxHeadSize))
      reason = "a GPU needs a fixed head size of at most " +
               std::to_string(*maxHeadSize);
    if (!reason.empty() && options.requireFusion) {
      emitError(site.op->getLoc())
          << "attention " << compiled.attentions.size()
          << " is not fused, because " << reason
          << "; without --require-fusion it runs unfused";
      isAcceptable = false;
    }
    compiled.attentions.push_back({site.op->getLoc(), site.batch, site.heads,
                                   site.queries, site.keys, site.headSize,
                                   reason});
  }
  return success(isAcceptable);
}

static std::string getFormatName(exec::KernelOpInterface product) {
  exec::FormatAttr format = exec::getFactorFormat(product);
  return format.hasBytes() && format.getPaired()
             ? "i7"
             : llvm::to_string(format.getEntry());
}

static void summarizeProgram(ModuleOp module, CompiledModel &compiled) {
  SymbolTable symbols(module);
  exec::ProgramOp program = *module.getOps<exec::ProgramOp>().begin();
  for (auto op : program.getOps<exec::DispatchOp>()) {
    auto kernel = symbols.lookup<exec::KernelOpInterface>(op.getKernel());
    ExtentSum flops = kernel.getFlops();
    compiled.dispatches.push_back(
        {op.getKernel().str(), op.getLoc(), flops,
         flops.isZero() ? "" : getFormatName(kernel)});
  }
  compiled.workspaceBytes = program.getWorkspaceAttr().getValue();
}

static SmallVector<DenseResourceElementsHandle> getResources(ModuleOp model) {
  SmallVector<DenseResourceElementsHandle> resources;
  for (auto constant : getFunction(model).getOps<arith::ConstantOp>())
    if (auto resource =
            dyn_cast<DenseResourceElementsAttr>(constant.getValue()))
      resources.push_back(resource.getRawHandle());
  return resources;
}

static PlanSettings getSettings(const CompileOptions &options) {
  PlanSettings settings = options;
  if (!options.scheduleFor.empty())
    settings.cpu = options.scheduleFor;
  return settings;
}

LogicalResult vitattn::optimize(ModuleOp model, const CompileOptions &options) {
  PlanSettings settings = getSettings(options);
  if (!options.optimize)
    return runPipeline(model, [&](OpPassManager &pm) {
      pm.addPass(exec::createSetTargetPass(
          {settings.cpu, settings.gpu, settings.precision}));
    });
  Progress progress("optimising the graph");
  return runPipeline(model, [&](OpPassManager &pm) {
    buildOptimizePipeline(pm, settings, options.remarks);
  });
}

/// Takes a graph to the LLVM dialect for the one CPU that `options` name, and
/// describes the result in `compiled`.
static LogicalResult lower(ModuleOp model, const CompileOptions &options,
                           CompiledModel &compiled) {
  compiled.isForGPU = !options.gpu.empty();
  compiled.signature = getSignature(model);
  SmallVector<DenseResourceElementsHandle> resources = getResources(model);

  if (failed(optimize(model, options)))
    return failure();
  Progress progress("planning kernels and packing weights");
  if (failed(summarizeAttentions(getFunction(model), options, compiled)) ||
      failed(runPipeline(model, [&](OpPassManager &pm) {
        buildPlanPipeline(pm, getSettings(options));
      })))
    return failure();
  summarizeProgram(model, compiled);
  compiled.precision = *Precision::find(options.precision);
  if (options.releaseWeights)
    for (DenseResourceElementsHandle resource : resources)
      std::ignore = AsmResourceBlob(std::move(*resource.getBlob()));

  progress.show("writing kernels");
  if (compiled.isForGPU)
    return runPipeline(model, buildNVVMPipeline);
  if (failed(runPipeline(model, [&](OpPassManager &pm) {
        buildLLVMPipeline(pm, options.cpu);
      })))
    return failure();
  // The runtime aligns the caller's workspace.
  compiled.workspaceBytes += Extent(runtime::kCacheLine);
  compiled.scratchBytes =
      model->getAttrOfType<SizeAttr>(exec::kScratchAttrName).getValue();
  return success();
}

FailureOr<CompiledModel> vitattn::compile(OwningOpRef<ModuleOp> model,
                                          const CompileOptions &options) {
  Location nowhere = UnknownLoc::get(model->getContext());
  const Architecture *architecture = getArchitecture(options.triple, nowhere);
  if (!architecture)
    return failure();
  FailureOr<SmallVector<CPU, 1>> cpus =
      getCPUList(*architecture, options.cpu, nowhere);
  if (failed(cpus) || failed(normalizeGraph(*model, {})))
    return failure();
  if (!options.gpu.empty())
    cpus->truncate(1); // The host's code uses no extensions.
  else if (llvm::any_of(*cpus, [&](const CPU &cpu) {
             return failed(checkTypes(getFunction(*model), cpu));
           }))
    return failure();

  CompiledModel compiled;
  SmallVector<LoweredModel, 1> lowered;
  for (const CPU &cpu : *cpus) {
    bool isFirst = lowered.empty(), isLast = &cpu == &cpus->back();
    CompileOptions forCPU = options;
    forCPU.cpu = cpu.option;
    forCPU.remarks &= isFirst;
    forCPU.releaseWeights &= isLast;
    lowered.push_back({isLast ? model.release() : model->clone(), cpu});
    CompiledModel fallback;
    if (failed(lower(*lowered.back().module, forCPU,
                     isFirst ? compiled : fallback)))
      return failure();
    if (!isFirst)
      compiled.fallbackDispatches.push_back(std::move(fallback.dispatches));
  }
  Progress progress("optimising kernels");
  std::optional<GPU> gpu;
  if (compiled.isForGPU)
    gpu = *GPU::find(options.gpu);
  compiled.code =
      MachineCode::create(lowered, gpu, options.name, options.externalWeights);
  if (!compiled.code)
    return failure();
  compiled.weightBytes = int64_t(compiled.code->getWeightBytes());
  return compiled;
}
