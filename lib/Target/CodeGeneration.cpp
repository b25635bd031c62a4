//===- CodeGeneration.cpp - LLVM's steps, for any machine -----------------===//

#include "CodeGeneration.h"

#include "vitattn/Runtime/Workspace.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"

using namespace mlir;
using namespace mlir::vitattn;

std::unique_ptr<llvm::TargetMachine>
vitattn::createMachine(StringRef triple, StringRef processor,
                       StringRef features) {
  llvm::Triple parsed(triple);
  std::string unused;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(parsed, unused)
          ->createTargetMachine(parsed, processor, features,
                                llvm::TargetOptions(), llvm::Reloc::PIC_));
}

std::unique_ptr<llvm::Module>
vitattn::translate(Operation *module, llvm::LLVMContext &context,
                   const llvm::TargetMachine &machine, StringRef name) {
  std::unique_ptr<llvm::Module> ir =
      translateModuleToLLVMIR(module, context, name);
  if (ir) {
    ir->setTargetTriple(machine.getTargetTriple());
    ir->setDataLayout(machine.createDataLayout());
  }
  return ir;
}

void vitattn::defineBytes(llvm::Module &module, StringRef name,
                          ArrayRef<char> bytes) {
  llvm::Constant *value =
      llvm::ConstantDataArray::get(module.getContext(), bytes);
  llvm::GlobalVariable *global =
      module.getOrInsertGlobal(name, value->getType());
  global->setInitializer(value);
  global->setConstant(true);
  global->setAlignment(llvm::Align(runtime::kCacheLine));
}

void vitattn::link(llvm::Module &module, std::unique_ptr<llvm::Module> other) {
  [[maybe_unused]] bool failed =
      llvm::Linker::linkModules(module, std::move(other));
  assert(!failed && "the modules disagree");
}

void vitattn::optimize(llvm::Module &module, llvm::TargetMachine &machine,
                       StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(components);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

void vitattn::generateCode(llvm::Module &module, llvm::TargetMachine &machine,
                           llvm::CodeGenFileType type,
                           llvm::raw_pwrite_stream &os) {
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, os, /*DwoOut=*/nullptr, type);
  passes.run(module);
}
