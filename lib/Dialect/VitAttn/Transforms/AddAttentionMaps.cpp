//===- AddAttentionMaps.cpp - Return attention weights --------------------===//
//
// The maps are written as plain ops on the unfused graph, where the interpreter
// can check them. Fusion and `--vitattn-narrow-weights` then make them cheap.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"
#include "vitattn/Dialect/VitAttn/Transforms/AttentionSites.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_ADDATTENTIONMAPSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

static FailureOr<SmallVector<size_t>> parseBlocks(Location loc, StringRef text,
                                                  size_t count) {
  if (count == 0)
    return emitError(loc, "there are no attention maps to return: the model "
                          "has no softmax between two matrix products");
  if (text == "all")
    return llvm::to_vector(llvm::seq(count));
  SmallVector<size_t> blocks;
  for (StringRef word : llvm::split(text, ',')) {
    size_t &block = blocks.emplace_back(count - 1);
    if (word.trim() != "last" &&
        (word.trim().getAsInteger(10, block) || block >= count))
      return emitError(loc) << "expected the attention maps to be all, last or "
                            << "numbers from 0 to " << count - 1
                            << ", but got '" << word << "'";
  }
  return blocks;
}

static Value createMap(GraphBuilder &b, const AttentionSite &site,
                       StringRef form) {
  Value full = b.reshape(site.weights,
                         {site.batch, site.heads, site.queries, site.keys});
  if (form == "mean")
    return b.reshape(b.reduce(full, 1, Reduction::Mean),
                     {site.batch, site.queries, site.keys});
  if (form == "class")
    return b.reshape(b.slice(full, 2, 0, 1),
                     {site.batch, site.heads, site.keys});
  return full;
}

namespace {
struct AddAttentionMapsPass
    : vitattn::impl::AddAttentionMapsPassBase<AddAttentionMapsPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!llvm::is_contained({"full", "mean", "class"}, StringRef(form))) {
      emitError(function.getLoc(), "expected the maps' form to be full, mean ")
          << "or class, but got '" << form << "'";
      return signalPassFailure();
    }
    OpPassManager unfuse(function->getName());
    if (!function.getOps<AttentionOp>().empty())
      unfuse.addPass(createDecomposePass());
    if (failed(verifyNamedGraph(function)) ||
        failed(runPipeline(unfuse, function)))
      return signalPassFailure();

    SmallVector<AttentionSite, 0> sites = findAttentionSites(function);
    FailureOr<SmallVector<size_t>> chosen =
        parseBlocks(function.getLoc(), blocks, sites.size());
    if (failed(chosen))
      return signalPassFailure();

    Operation *terminator = function.front().getTerminator();
    for (size_t block : *chosen) {
      GraphBuilder b(sites[block].op->getLoc(), terminator);
      terminator->insertOperands(terminator->getNumOperands(),
                                 createMap(b, sites[block], form));
    }
    function.setType(FunctionType::get(&getContext(),
                                       function.getArgumentTypes(),
                                       terminator->getOperandTypes()));
  }
};
} // namespace
