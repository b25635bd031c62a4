//===- Tile.cpp - Cut a GPU's products into blocks ------------------------===//

#include "Tiler.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_TILEPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;

namespace {
struct TilePass : exec::impl::TilePassBase<TilePass> {
  using Base::Base;
  void runOnOperation() override {
    FailureOr<exec::Tiler> tiler = exec::Tiler::get(getOperation());
    if (failed(tiler))
      return signalPassFailure();
    for (auto op : getOperation().getOps<exec::MatmulOp>())
      if (!op.getTiling())
        op.setTilingAttr(tiler->tile(op, matmul));
    for (auto op : getOperation().getOps<exec::AttentionOp>()) {
      if (!op.getTiling())
        op.setTilingAttr(tiler->tile(op, attention));
      if (!op.getTiling()) {
        op.emitOpError("has heads that are too wide for a GPU; run "
                       "--vitattn-decompose=heads-above=")
            << GPU::kMaxHeadSize << " first";
        return signalPassFailure();
      }
    }
  }
};
} // namespace
