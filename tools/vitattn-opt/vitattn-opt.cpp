//===- vitattn-opt.cpp - Runs passes on IR --------------------------------===//

#include "vitattn/Driver/Compiler.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Driver/Parsing.h"
#include "vitattn/Driver/Tool.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::vitattn;
namespace cl = llvm::cl;

static constexpr StringLiteral kOverview =
    R"(Runs vitattn's passes on a .mlir or .mlirbc file

  vitattn-opt layer.mlir --vitattn-optimize -o fused.mlir
  vitattn-opt layer.mlir --vitattn-optimize | vitattn-opt - --vitattn-plan
  vitattn-opt layer.mlir --emit-bytecode -o layer.mlirbc

It takes all of mlir-opt's flags, which --help-hidden lists.
)";

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  initializeTool();
  DialectRegistry registry;
  registerDialects(registry);
  registerPassesAndPipelines();
  registerCLIOptions("vitattn-opt", registry);
  hideFlagsExcept({"emit-bytecode", "mlir-elide-resource-strings-if-larger",
                   "mlir-print-ir-after-all", "mlir-timing", "split-input-file",
                   "verify-diagnostics"});
  cl::opt<std::string> inputPath(cl::Positional, cl::init("-"),
                                 cl::desc("[FILE, or - for standard input]"));
  cl::opt<std::string> outputPath(
      "o", cl::init("-"), cl::value_desc("FILE"),
      cl::desc("The output (default: -, for standard output)"));
  parseFlags(argc, argv, kOverview);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputPath, outputPath, registry));

  std::unique_ptr<MLIRContext> context = createContext();
  std::unique_ptr<llvm::MemoryBuffer> input =
      readFile(context.get(), inputPath);
  // The context goes before the passes start, with its copy of the weights.
  if (!input || failed(checkNesting(createContext().get(), *input)))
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
