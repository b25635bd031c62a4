//===- ReduceEmitter.cpp - Sums, means and maxima -------------------------===//
//
// Each lane reduces one column. Rows are read in groups, so that a reduction
// along memory is transposed in registers.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"
#include "VectorMath.h"

#include "vitattn/Conversion/Emitter/Statistics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
class ReduceEmitter : public KernelEmitter {
public:
  ReduceEmitter(emitter::Builder &b, exec::ReduceOp op)
      : KernelEmitter(b, op, 1, op.getResult()[exec::Columns].getSize()),
        rows(b.getInterval(op.getInput()[exec::Rows].getSize())),
        kind(op.getKind()) {}

private:
  void emitTask(const Task &task) const override;

  Vec getIdentity() const {
    return b.splat(kind == Reduction::Max ? -INFINITY : 0.0F);
  }
  Vec combine(Vec lhs, Vec rhs) const {
    if (kind != Reduction::Max)
      return lhs + rhs;
    return {&b, arith::MaximumFOp::create(b, lhs.value, rhs.value)};
  }

  Interval rows;
  Reduction kind;
};
} // namespace

void ReduceEmitter::emitTask(const Task &task) const {
  // Summing in blocks keeps the rounding error of a long column small.
  constexpr int64_t kBlock = 256;

  const Matrix &input = task.operands.front(), &result = task.operands.back();
  b.forEachTile(task.columns, b.getLanes(), [&](const Span &columns) {
    auto load = [&](const Span &group) {
      return applyBody(b, body, input.load(group, columns), {}, group, columns);
    };
    // Only a mean uses the sums of the differences from the first row.
    Vec top = load({0}).front();
    Variable total(getIdentity()), totalFromTop(b.splat(0.0F));
    b.loop(0, rows.end, kBlock, [&](Int first) {
      Variable partial(getIdentity()), partialFromTop(b.splat(0.0F));
      auto take = [&](const Span &group) {
        for (Vec row : load(group)) {
          partial.set(combine(*partial, row));
          partialFromTop.add(row - top);
        }
      };
      Interval block{first, min(first + kBlock, rows.end), rows.total};
      b.forEachTile(block, schedule.getTileRows(), [&](const Span &group) {
        // A span of run-time size repeats its last row.
        if (group.size.isConstant())
          take(group);
        else
          b.loop(group.begin, block.end, 1, [&](Int row) { take({row}); });
      });
      total.set(combine(*total, *partial));
      totalFromTop.add(*partialFromTop);
    });
    Vec count = b.splat(rows.end);
    result.store({0}, columns,
                 {kind == Reduction::Mean
                      ? chooseMean(*total / count, top, *totalFromTop / count)
                      : *total});
  });
}

std::unique_ptr<KernelEmitter> cpu::createEmitter(Builder &b,
                                                  exec::ReduceOp op) {
  return std::make_unique<ReduceEmitter>(b, op);
}
