//===- Tile.cpp - Cut a GPU's products into blocks ------------------------===//

#include "Tiler.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_GPUTILEPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;

namespace {
struct GPUTilePass : exec::impl::GPUTilePassBase<GPUTilePass> {
  using Base::Base;
  void runOnOperation() override {
    auto target = getOperation()->getAttrOfType<exec::GPUAttr>(kTargetAttrName);
    if (!target)
      return;
    exec::GPUTiler tiler(target);
    for (auto op : getOperation().getOps<exec::MatmulOp>())
      if (!op.getTiling())
        op.setTilingAttr(tiler.tile(op, matmul));
    for (auto op : getOperation().getOps<exec::AttentionOp>()) {
      if (!op.getTiling())
        op.setTilingAttr(tiler.tile(op, attention));
      if (!op.getTiling()) {
        op.emitOpError("has heads that are too wide for a GPU; run "
                       "--vitattn-decompose=only-unsupported first");
        return signalPassFailure();
      }
    }
  }
};
} // namespace
