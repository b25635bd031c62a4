//===- CommandLine.h - The flags that the tools share -----------*- C++ -*-===//

#ifndef VITATTN_DRIVER_COMMANDLINE_H
#define VITATTN_DRIVER_COMMANDLINE_H

#include "vitattn/Driver/Compiler.h"

#include "llvm/Support/CommandLine.h"

namespace mlir::vitattn {

/// The model, and the flags that decide its graph. A tool adds its own flags to
/// `category`.
class ModelFlags {
public:
  ModelFlags();
  virtual ~ModelFlags() = default;

  /// Exits on an error, `--help` or `--version`.
  void parse(int argc, char **argv, StringRef overview);

  /// Reads the model and applies the flags. Returns null after an error.
  /// Any `original` receives a copy that no pass has touched.
  OwningOpRef<ModuleOp> load(MLIRContext *context,
                             OwningOpRef<ModuleOp> *original = nullptr) const;
  /// Returns the run-time sizes that `--dim` fixes.
  llvm::StringMap<int64_t> getFixedSizes() const;
  StringRef getModelPath() const { return model; }

  llvm::cl::OptionCategory category;

protected:
  /// Says which flags do not go together, or returns nothing.
  virtual std::string findConflict() const;

private:
  llvm::cl::opt<std::string> model, maps, mapForm;
  llvm::cl::list<std::string> dims;
};

/// Those, and the flags that decide its machine code.
class CompileFlags : public ModelFlags {
public:
  CompileFlags();
  CompileOptions getOptions() const;

protected:
  std::string findConflict() const override;
  bool isForGPU() const { return target == Target::CUDA; }

private:
  enum class Target : uint8_t { CPU, CUDA };

  llvm::cl::opt<std::string> name, triple, cpu, scheduleFor, gpu, precision;
  llvm::cl::opt<Target> target;
  llvm::cl::opt<bool> noOptimize, remarks, requireFusion, externalWeights,
      noFuseLayers;
  llvm::cl::list<int64_t> matmulTile, attentionTile;
};

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_COMMANDLINE_H
