//===- MapEmitter.cpp - Elementwise work and copies -----------------------===//
//
// Each thread takes a few adjacent columns of one row. When an input runs down
// the rows, a warp takes eight of them, so that it uses whole sectors of memory
// in both directions.
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"

#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;
using exec::Batch, exec::Rows, exec::Columns;

/// A kernel without a body is a copy.
static void emitMap(ThreadBlock &b, exec::KernelOpInterface op) {
  constexpr int64_t kWarps = 8, kThreads = kWarps * GPU::kWarpSize;

  SmallVector<Layout> layouts = op.getLayouts();
  Shape shape = layouts.back().getShape();
  int64_t count = std::gcd(shape[Columns].getFactor(), 4);
  auto across = int64_t(llvm::PowerOf2Ceil(
      std::min(shape[Columns].estimate(kThreads) / count, kThreads)));
  if (llvm::any_of(layouts, [](const Layout &layout) {
        return !layout[Rows].isUniform() && layout[Rows].getRunLength(2) == 2 &&
               !layout[Columns].isUniform();
      }))
    across = std::min<int64_t>(across, GPU::kWarpSize / 8);

  auto spans = b.start(kWarps, {{shape[Batch]},
                                {shape[Rows], kThreads / across},
                                {shape[Columns], across * count}});
  Int row = b.getThread() / across, position = b.getThread() % across * count;
  b.when(spans[Rows].contains(row) & spans[Columns].contains(position), [&] {
    Matrices operands =
        getMatrices(b, b.getOperands(), layouts, spans[Batch].begin);
    Span own{spans[Columns].begin + position, count, count};
    row = spans[Rows].begin + row;
    ArrayRef<Matrix> inputs = ArrayRef(operands).drop_back();
    Region &body = op->getRegion(0);
    operands.back().store(
        row, own, 0,
        body.empty() ? inputs.front().load(row, own, 0, count)
                     : applyBody(b, body, {}, inputs, row, own, 0, count));
  });
}

void device::emitKernel(ThreadBlock &b, exec::MapOp op) { emitMap(b, op); }
void device::emitKernel(ThreadBlock &b, exec::QuantizeOp op) { emitMap(b, op); }
