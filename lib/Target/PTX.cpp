//===- PTX.cpp - From NVVM kernels to PTX ---------------------------------===//

#include "PTX.h"

#include "CodeGeneration.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::vitattn;

/// Every warp-wide instruction must be reached by all lanes together, and LLVM
/// cannot see those in inline assembly.
static void markConvergent(llvm::Function &kernel) {
  kernel.setConvergent();
  for (llvm::Instruction &instruction : llvm::instructions(kernel))
    if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
        call && call->isInlineAsm())
      call->setConvergent();
}

LogicalResult vitattn::takePTX(ModuleOp module, const GPU &gpu,
                               std::string &ptx) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // PTX 8.0 is the first with wgmma, and any driver for CUDA 12 takes it.
  std::unique_ptr<llvm::TargetMachine> machine =
      createMachine("nvptx64-nvidia-cuda", gpu.name, "+ptx80");

  gpu::GPUModuleOp kernels = *module.getOps<gpu::GPUModuleOp>().begin();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> ir =
      translate(kernels, context, *machine, "kernels");
  kernels.erase();
  if (!ir)
    return failure();
  for (llvm::Function &function : *ir)
    if (!function.isDeclaration())
      markConvergent(function);
  optimize(*ir, *machine, "default<O2>");

  SmallString<0> text;
  llvm::raw_svector_ostream os(text);
  generateCode(*ir, *machine, llvm::CodeGenFileType::AssemblyFile, os);
  ptx = text.str();
  return success();
}
