//===- vitattn-import.cpp - Converts ONNX to the dialect ------------------===//

#include "vitattn/Driver/CommandLine.h"
#include "vitattn/Driver/Files.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::vitattn;
namespace cl = llvm::cl;

static constexpr StringLiteral kOverview =
    R"(Converts an ONNX model to the vitattn dialect

  vitattn-import model.onnx -o model.mlirbc
  vitattn-import model.onnx --dim=batch=1 | vitattn-opt --vitattn-optimize
)";

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  ModelFlags flags;
  cl::opt<std::string> output(
      "o", cl::init("-"), cl::value_desc("FILE"), cl::cat(flags.category),
      cl::desc("The output: .mlir or .mlirbc (default: standard output)"));
  flags.parse(argc, argv, kOverview);

  std::unique_ptr<MLIRContext> context = createContext();
  bool isBytecode = StringRef(output).ends_with_insensitive(".mlirbc");
  if (!isBytecode && !StringRef(output).ends_with_insensitive(".mlir") &&
      output != "-") {
    emitError(getFileLocation(context.get(), output),
              "expected -o with a file that ends in .mlir or .mlirbc");
    return EXIT_FAILURE;
  }
  OwningOpRef<ModuleOp> model = flags.load(context.get());
  if (!model)
    return EXIT_FAILURE;
  LogicalResult written = success();
  auto write = [&](raw_ostream &os) {
    // Locations carry the nodes' names into later messages.
    if (isBytecode)
      written = writeBytecodeToFile(*model, os);
    else
      model->print(os, OpPrintingFlags().enableDebugInfo());
  };
  OutputFiles files(context.get(), flags.getModelPath());
  return failed(files.add(output, write)) || failed(written) ||
         failed(files.commit());
}
