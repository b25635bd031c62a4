//===- ShareKernels.cpp - Keep one of each set of equal kernels -----------===//
//
// Kernels are equal when everything but their names is: kind, layouts, schedule
// and body. Buffers come from the dispatch, so they may differ.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;

namespace {
struct ShareKernelsPass : exec::impl::ShareKernelsPassBase<ShareKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseMap<std::pair<OperationName, Attribute>, SmallVector<Operation *>>
        kept;
    DenseMap<StringAttr, StringAttr> replacements;

    for (Operation *kernel :
         llvm::make_early_inc_range(module.getOps<exec::KernelOpInterface>())) {
      NamedAttrList attributes(kernel->getAttrDictionary());
      auto name =
          cast<StringAttr>(attributes.erase(SymbolTable::getSymbolAttrName()));
      SmallVector<Operation *> &similar =
          kept[{kernel->getName(), attributes.getDictionary(&getContext())}];
      auto *equal = llvm::find_if(similar, [&](Operation *other) {
        return OperationEquivalence::isRegionEquivalentTo(
            &kernel->getRegion(0), &other->getRegion(0),
            OperationEquivalence::IgnoreLocations);
      });
      if (equal == similar.end()) {
        similar.push_back(kernel);
        continue;
      }
      replacements[name] = SymbolTable::getSymbolName(*equal);
      kernel->erase();
    }

    module.walk([&](exec::DispatchOp dispatch) {
      if (StringAttr name =
              replacements.lookup(dispatch.getKernelAttr().getAttr()))
        dispatch.setKernel(name);
    });
  }
};
} // namespace
