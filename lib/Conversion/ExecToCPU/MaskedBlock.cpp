//===- MaskedBlock.cpp - Keys that no query attends to --------------------===//

#include "MaskedBlock.h"

#include "Exponential.h"
#include "VectorMath.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

bool MaskedBlock::isMask(Region &body) {
  if (body.getNumArguments() < 2)
    return false;
  Value score = body.getArgument(0);
  while (score.hasOneUse()) {
    Operation *user = *score.user_begin();
    if (isa<YieldOp>(user))
      return true;
    if (!isa<arith::AddFOp, arith::SelectOp>(user) &&
        !(isa<arith::SubFOp>(user) && user->getOperand(0) == score))
      return false;
    score = user->getResult(0);
  }
  return false;
}

MaskedBlock::MaskedBlock(Builder &b, Region &body, ArrayRef<Matrix> extras,
                         const Interval &block, Rows keys, Rows values)
    : b(b), body(body), extras(extras), block(block), keys(keys),
      values(values), magnitude(b.splat(-1.0F)) {}

Vec MaskedBlock::findMagnitude() const {
  Vec zero = b.splat(0.0F);
  Variable largest(zero), nanIfNotFinite(zero);
  auto sweep = [&](const Rows &operand, const Span &rows, bool isKeys) {
    b.forEachTile(operand.columns, b.getLanes(), [&](const Span &columns) {
      Vec most = zero, products = zero;
      for (Vec x : operand.matrix.load(rows, columns)) {
        x = keepLanes(x, columns.size, 0);
        most = max(most, abs(x));
        products = fma(x, zero, products);
      }
      nanIfNotFinite.set(*nanIfNotFinite + products);
      if (isKeys)
        largest.set(max(*largest, most));
    });
  };
  b.forEachTile(block, exec::kRowGroup, [&](const Span &rows) {
    sweep(keys, rows, /*isKeys=*/true);
    sweep(values, rows, /*isKeys=*/false);
  });
  return getLargestLane(*largest) + reduceLanes(*nanIfNotFinite, std::plus());
}

Bool MaskedBlock::mayCount(ArrayRef<Span> queries, const Vectors &norms,
                           const Vectors &maxima) const {
  Vec zero = b.splat(0.0F), one = b.splat(1.0F);
  // Has 1 in each lane that counts if no score passes `bounds`.
  auto test = [&](const Span &rows, const Vectors &bounds) {
    Vec counts = zero;
    for (auto [columns, bound, maximum] :
         llvm::zip_equal(queries, bounds, maxima)) {
      Vec negligible = maximum + b.splat(2 * kExpUnderflow), own = zero;
      for (Vec score : applyBody(b, body, Vectors(rows.bound, bound), extras,
                                 rows, columns))
        own = select(negligible > score, own, one);
      counts = max(counts, keepLanes(own, columns.size, 0));
    }
    return counts;
  };

  // Most blocks that count show it at one end, which costs next to nothing.
  Vectors zeros(queries.size(), zero);
  Variable counts(
      max(test({block.begin}, zeros), test({block.end - 1}, zeros)));
  b.when(holdsInAnyLane(one > getLargestLane(*counts)), [&] {
    b.when(holdsInAnyLane(zero > *magnitude),
           [&] { magnitude.set(findMagnitude()); });
    counts.set(select(*magnitude > -one, zero, one));
    // Twice the exact bound covers the rounding of any format.
    Vectors bounds = llvm::map_to_vector<8>(
        norms, [&](Vec norm) { return (norm + norm) * *magnitude; });
    b.forEachTile(block, exec::kRowGroup, [&](const Span &rows) {
      counts.set(max(*counts, test(rows, bounds)));
    });
  });
  return holdsInAnyLane(*counts > zero);
}
