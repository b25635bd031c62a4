//===- fuse.cpp - Another MLIR project that uses the dialect --------------===//

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"
#include "vitattn/Pipelines/Pipelines.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

int main(int argc, char **argv) {
  DialectRegistry registry;
  vitattn::registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> model = parseSourceFile<ModuleOp>(argv[1], &context);
  PassManager pm(&context);
  vitattn::buildOptimizePipeline(pm, {}, /*remarks=*/false);
  if (!model || failed(pm.run(*model)))
    return 1;
  model->walk([](vitattn::AttentionOp op) {
    llvm::outs() << "scores " << vitattn::toString(op.getScoreShape()) << '\n';
  });
}
