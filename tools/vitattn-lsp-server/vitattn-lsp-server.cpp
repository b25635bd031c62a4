//===- vitattn-lsp-server.cpp - A language server for the dialects --------===//

#include "vitattn/Driver/Tool.h"
#include "vitattn/Pipelines/Pipelines.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::vitattn;

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  initializeTool();
  hideFlagsExcept({});
  llvm::cl::extrahelp example(R"(
An editor starts this for .mlir files that use vitattn's dialects. In VS Code:

  "mlir.server_path": "vitattn-lsp-server"
)");
  DialectRegistry registry;
  registerDialects(registry);
  return failed(MlirLspServerMain(argc, argv, registry));
}
