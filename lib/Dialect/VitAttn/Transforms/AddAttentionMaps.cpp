//===- AddAttentionMaps.cpp - Return attention weights --------------------===//
//
// The maps are written as plain ops on the unfused graph, where the interpreter
// can check them. Fusion and `--vitattn-narrow-weights` then make them cheap.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"
#include "vitattn/Dialect/VitAttn/Transforms/AttentionSites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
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

/// Returns the op that zeroes whole rows of the attention's output, or null.
/// ONNX's Attention does so for a query that its mask leaves no key.
static ElementwiseOp findRowGuard(const AttentionSite &site) {
  for (Operation *product : site.weights.getUsers()) {
    auto guard = dyn_cast_if_present<ElementwiseOp>(
        isa<MatmulOp>(product) ? getOnlyUser(product->getResult(0)) : nullptr);
    if (!guard || guard->getNumOperands() != 2 ||
        guard->getOperand(0) != product->getResult(0) ||
        guard.getType() != product->getResult(0).getType())
      continue;
    Shape rows = getShape(guard->getOperand(1));
    Block &body = guard.getBody().front();
    auto select = body.back().getOperand(0).getDefiningOp<arith::SelectOp>();
    if ((rows.empty() || rows.back() == 1) && select &&
        select.getFalseValue() == body.getArgument(0) &&
        body.getArgument(0).hasOneUse() &&
        matchPattern(select.getTrueValue(), m_AnyZeroFloat()) &&
        getElementCount(ArrayRef<Extent>(getShape(guard)).drop_back()) ==
            site.batch * site.heads * site.queries)
      return guard;
  }
  return nullptr;
}

static Value createMap(GraphBuilder &b, const AttentionSite &site,
                       StringRef form) {
  Value map = b.reshape(site.weights,
                        {site.batch, site.heads, site.queries, site.keys});
  // The guard applies as late as it can, so that the map can still be narrowed.
  ElementwiseOp guard = findRowGuard(site);
  Value rows;
  if (guard) {
    Shape shape = getShape(guard);
    shape.back() = 1;
    rows = b.reshape(b.broadcast(guard->getOperand(1), shape),
                     {site.batch, site.heads, site.queries, 1});
  }
  auto applyGuard = [&] {
    if (rows)
      map =
          b.elementwise({map, std::exchange(rows, nullptr)}, [&](ValueRange x) {
            return inlinePointwise(b, guard, x);
          });
    return map;
  };

  if (form == "full")
    return applyGuard();
  if (form == "class") {
    map = b.slice(map, 2, 0, 1);
    rows = b.slice(rows, 2, 0, 1);
    return b.reshape(applyGuard(), {site.batch, site.heads, site.keys});
  }
  if (std::optional<Layout> layout =
          rows ? getLayoutInRoot(rows) : std::nullopt;
      !layout || !(*layout)[1].isUniform())
    applyGuard();
  map = b.reduce(map, 1, Reduction::Mean);
  rows = b.slice(rows, 1, 0, 1);
  return b.reshape(applyGuard(), {site.batch, site.queries, site.keys});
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
