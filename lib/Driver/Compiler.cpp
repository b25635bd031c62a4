//===- Compiler.cpp - From a model file to machine code -------------------===//

#include "vitattn/Driver/Compiler.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Pipelines/Pipelines.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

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

OwningOpRef<ModuleOp> vitattn::loadModel(MLIRContext *context, StringRef path) {
  std::unique_ptr<llvm::MemoryBuffer> file = readFile(context, path);
  if (!file)
    return nullptr;
  // Shared, so that bytecode's weights can stay in the mapped file.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(file), SMLoc());
  return parseSourceFile<ModuleOp>(sources, context);
}

static LogicalResult runPipeline(ModuleOp module,
                                 function_ref<void(OpPassManager &)> build) {
  PassManager pm(module.getContext());
  build(pm);
  return pm.run(module);
}

LogicalResult vitattn::bindSizes(ModuleOp model,
                                 ArrayRef<std::string> bindings) {
  if (failed(getGraph(model)))
    return failure();
  return runPipeline(model, [&](OpPassManager &pm) {
    pm.addNestedPass<func::FuncOp>(
        createNameSizesPass({llvm::to_vector(bindings)}));
  });
}

Signature vitattn::getSignature(ModuleOp model) {
  func::FuncOp function = *model.getOps<func::FuncOp>().begin();
  return {function.getFunctionType(), getSizeNames(function)};
}

static SmallVector<Dispatch> listDispatches(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<Dispatch> dispatches;
  module.walk([&](exec::DispatchOp op) {
    dispatches.push_back(
        {op.getKernel().str(),
         symbols.lookup<exec::KernelOpInterface>(op.getKernel()).getFlops()});
  });
  return dispatches;
}

FailureOr<CompiledModel> vitattn::compile(OwningOpRef<ModuleOp> model,
                                          const CompileOptions &options) {
  FailureOr<CPU> cpu =
      CPU::get(options.cpu, UnknownLoc::get(model->getContext()));
  if (failed(cpu) || failed(bindSizes(*model, {})))
    return failure();
  CompiledModel compiled{getSignature(*model), {}, nullptr};

  StringRef tiles =
      options.scheduleFor.empty() ? options.cpu : options.scheduleFor;
  if (failed(runPipeline(*model, [&](OpPassManager &pm) {
        if (options.optimize)
          buildOptimizePipeline(pm, tiles, options.remarks);
        buildPlanPipeline(pm, tiles);
      })))
    return failure();
  compiled.dispatches = listDispatches(*model);

  if (failed(runPipeline(*model, buildLLVMPipeline)))
    return failure();
  compiled.code = MachineCode::create(*model, *cpu, options.name);
  if (!compiled.code)
    return failure();
  return compiled;
}
