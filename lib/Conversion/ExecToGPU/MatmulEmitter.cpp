//===- MatmulEmitter.cpp - Matrix products with epilogues -----------------===//
//
// A block keeps a tile of the result in registers while the depth streams
// through shared memory. Neighbouring blocks share their rows, so the left
// operand leaves memory once and the weights stay in L2.
//
//===----------------------------------------------------------------------===//

#include "Product.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;
using exec::Batch, exec::Rows, exec::Columns;

void device::emitKernel(ThreadBlock &b, exec::MatmulOp op) {
  exec::GPUTilingAttr tiling = op.getTilingAttr();
  Shape shape = op.getResult().getShape();
  auto spans =
      b.start(tiling.getWarps(), {{shape[Batch]},
                                  {shape[Rows], tiling.getRows()},
                                  {shape[Columns], tiling.getColumns()}});
  const Span &rows = spans[Rows], &columns = spans[Columns];
  Matrices operands =
      getMatrices(b, b.getOperands(), op.getLayouts(), spans[Batch].begin);
  ArrayRef<Matrix> extras = operands;
  const Matrix &lhs = extras.consume_front(), &rhs = extras.consume_front(),
               &result = extras.consume_back();

  Type factor = getFactorType(op);
  int64_t stages = tiling.getStages();
  SharedTile left(b, rows.bound, tiling.getDepth(), factor, stages);
  auto right = RightFactor::allocate(b, op.getRhs(), tiling.getDepth(),
                                     columns.bound, factor, stages);
  bool overlaps = usesWarpgroups(b, factor, rows.bound) && stages > 2;
  Pipeline pipeline(b, stages,
                    overlaps ? Pipeline::Reader::OverlappingWarpgroups
                             : getReader(b, factor, rows.bound));

  Extent depth = op.getLhs()[Columns].getSize();
  TileVariable sum(RegisterTile(b, rows.bound, columns.bound));
  pipeline.run(
      divideCeil(b.evaluate(depth), tiling.getDepth()), /*resident=*/{},
      [&](Int step, Int stage) -> Transfers {
        Span part = b.getTile(depth, tiling.getDepth(), step);
        return {{left.atStage(stage), lhs, rows, part},
                right.atStage(stage).fetch(rhs, part, columns)};
      },
      [&](Int, Int stage) {
        sum.set((overlaps ? startProduct : multiplyAdd)(
            b, left.atStage(stage), right.atStage(stage), *sum));
      });

  RegisterTile tile = overlaps ? awaitProduct(b, *sum) : *sum;
  tile.applyBody(op.getBody(), extras, rows, columns);
  tile.store(result, rows, columns);
}
