//===- CommandLine.h - The flags that the compiling tools share -*- C++ -*-===//

#ifndef VITATTN_DRIVER_COMMANDLINE_H
#define VITATTN_DRIVER_COMMANDLINE_H

#include "vitattn/Driver/Compiler.h"

#include "llvm/Support/CommandLine.h"

namespace mlir::vitattn {

/// The model and the compile flags. A tool adds its own to `category`.
class CommandLine {
public:
  CommandLine();

  /// Exits on an error, `--help` or `--version`.
  void parse(int argc, char **argv, StringRef overview);

  /// Reads the model and applies `--dim`. Returns null after an error.
  OwningOpRef<ModuleOp> load(MLIRContext *context) const;
  CompileOptions getOptions() const;
  StringRef getModelPath() const { return model; }

  llvm::cl::OptionCategory category;

private:
  enum class Target : uint8_t { CPU };
  enum class Precision : uint8_t { F32 };

  llvm::cl::opt<std::string> model, name, cpu, scheduleFor;
  llvm::cl::list<std::string> dims;
  llvm::cl::opt<Target> target;
  llvm::cl::opt<Precision> precision;
  llvm::cl::opt<bool> noOptimize, remarks;
};

/// Makes `--version` print vitattn's version, then LLVM's.
void setVersionPrinter();

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_COMMANDLINE_H
