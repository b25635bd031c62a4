//===- CodeGeneration.h - LLVM's steps, for any machine ---------*- C++ -*-===//

#ifndef VITATTN_LIB_TARGET_CODEGENERATION_H
#define VITATTN_LIB_TARGET_CODEGENERATION_H

#include "mlir/IR/Operation.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::vitattn {

/// The target for `triple` must have been initialised.
std::unique_ptr<llvm::TargetMachine>
createMachine(StringRef triple, StringRef processor, StringRef features);

/// Translates a module in the LLVM dialect. Returns null after an error.
std::unique_ptr<llvm::Module> translate(Operation *module,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine,
                                        StringRef name);

template <typename T>
ArrayRef<char> getBytes(const T &object) {
  return {reinterpret_cast<const char *>(&object), sizeof(object)};
}

/// Defines a constant that is aligned to a cache line.
void defineBytes(llvm::Module &module, StringRef name, ArrayRef<char> bytes);

/// No symbol may be defined by both.
void link(llvm::Module &module, std::unique_ptr<llvm::Module> other);

/// Runs a pipeline, written as `opt -passes` takes it.
void optimize(llvm::Module &module, llvm::TargetMachine &machine,
              StringRef pipeline);

void generateCode(llvm::Module &module, llvm::TargetMachine &machine,
                  llvm::CodeGenFileType type, llvm::raw_pwrite_stream &os);

} // namespace mlir::vitattn

#endif // VITATTN_LIB_TARGET_CODEGENERATION_H
