//===- PackWeights.cpp - Pack constant weights into panels ----------------===//
//
// Only the decision is made here. The weights themselves are rearranged once,
// when the graph is lowered.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

namespace {
struct PackWeightsPass : vitattn::impl::PackWeightsPassBase<PackWeightsPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<TargetAttrInterface> target = getTarget(function, cpu);
    if (failed(target) || failed(verifyNamedGraph(function)))
      return signalPassFailure();

    DenseMap<Value, Value> packed;
    for (LinearOp op : function.getOps<LinearOp>()) {
      TypedValue<RankedTensorType> weight = op.getWeight();
      if (!isWeight(weight))
        continue;
      int64_t width = target->getPanelWidth(weight.getType().getDimSize(1));
      if (width == 0 || getPanelWidth(weight) == width)
        continue;
      // A stored graph may have been packed for another CPU.
      if (auto pack = weight.getDefiningOp<PackOp>())
        weight = pack.getInput();
      Value &panels = packed[weight];
      if (!panels) {
        OpBuilder builder(op);
        panels = PackOp::create(builder, weight.getLoc(),
                                weight.getType().cloneWithEncoding(
                                    PackedAttr::get(&getContext(), width)),
                                weight);
      }
      op.getWeightMutable().assign(panels);
    }
  }
};
} // namespace
