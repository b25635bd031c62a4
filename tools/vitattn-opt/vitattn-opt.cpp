//===- vitattn-opt.cpp - Runs passes on IR --------------------------------===//

#include "vitattn/Driver/CommandLine.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Pipelines/Pipelines.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::vitattn;

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry;
  registerDialects(registry);
  registerPassesAndPipelines();
  setVersionPrinter();
  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "Runs vitattn's passes on a .mlir or .mlirbc file\n",
      registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputPath, outputPath, registry));

  std::unique_ptr<llvm::MemoryBuffer> input =
      readFile(createContext().get(), inputPath);
  if (!input)
    return EXIT_FAILURE;
  // Unlike upstream's driver, this keeps an existing output if a pass fails.
  llvm::Error error = llvm::writeToOutput(outputPath, [&](raw_ostream &os) {
    if (failed(MlirOptMain(os, std::move(input), registry, config)))
      return llvm::errorCodeToError(
          make_error_code(std::errc::operation_canceled));
    return llvm::Error(llvm::Error::success());
  });
  if (!error)
    return EXIT_SUCCESS;
  if (std::error_code code = llvm::errorToErrorCode(std::move(error));
      code != std::errc::operation_canceled)
    llvm::WithColor::error(llvm::errs(), outputPath)
        << "cannot write the file: " << code.message() << '\n';
  return EXIT_FAILURE;
}
