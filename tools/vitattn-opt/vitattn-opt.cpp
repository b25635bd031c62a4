//===- vitattn-opt.cpp - Runs passes on IR --------------------------------===//

#include "vitattn/Driver/CommandLine.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Pipelines/Pipelines.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::vitattn;

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry;
  registerDialects(registry);
  registerPassesAndPipelines();
  initializeTool();
  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "Runs vitattn's passes on a .mlir or .mlirbc file\n",
      registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputPath, outputPath, registry));

  std::unique_ptr<MLIRContext> context = createContext();
  std::unique_ptr<llvm::MemoryBuffer> input =
      readFile(context.get(), inputPath);
  if (!input)
    return EXIT_FAILURE;
  // Unlike upstream's driver, this keeps an existing output if a pass fails.
  OutputFiles files(context.get());
  LogicalResult result = failure();
  auto write = [&](raw_ostream &os) {
    result = MlirOptMain(os, std::move(input), registry, config);
  };
  return failed(files.add(outputPath, write)) || failed(result) ||
         failed(files.commit());
}
