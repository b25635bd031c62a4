//===- ScalarFunction.cpp - A kernel's body, on registers -----------------===//

#include "ScalarFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::emitter;

/// Returns erf(x) within 4e-7, and exactly -1 or 1 far from 0, so that GELU of
/// a large negative number is 0. It takes half the work of upstream's form.
static Vec erf(Vec x) {
  // The minimax fit x * P(x^2) / Q(x^2) up to where erf rounds to 1.
  constexpr float kLimit = 3.92F;
  constexpr float kNumerator[] = {2.0500875e-06F, 0.0002848832F, 0.0037656296F,
                                  0.052748762F,   0.19040674F,   1.1283791F};
  constexpr float kDenominator[] = {3.809174e-05F, 0.0011625389F, 0.014969242F,
                                    0.114109226F,  0.5020763F,    1};

  emitter::Builder &b = *x.builder;
  Vec square = x * x;
  auto evaluate = [&](ArrayRef<float> coefficients) {
    Vec sum = b.splat(coefficients.front());
    for (float coefficient : coefficients.drop_front())
      sum = fma(sum, square, b.splat(coefficient));
    return sum;
  };
  Vec near = x * evaluate(kNumerator) / evaluate(kDenominator);
  // The denominator is small and positive, so a GPU's quick division will do.
  near.value.getDefiningOp<arith::DivFOp>().setFastmath(
      arith::FastMathFlags::afn);
  Vec far{&b, math::CopySignOp::create(b, b.splat(1.0F).value, x.value)};
  return select(square > b.splat(kLimit * kLimit), far, near);
}

Vec emitter::applyRegion(Builder &b, Region &body, ArrayRef<Vec> arguments) {
  IRMapping vectors;
  for (auto [scalar, vector] : llvm::zip_equal(body.getArguments(), arguments))
    vectors.map(scalar, vector.value);
  for (Operation &op : body.front().without_terminator()) {
    Value scalar = op.getResult(0);
    if (isa<arith::ConstantOp>(op))
      vectors.map(scalar, b.splat(b.clone(op)->getResult(0)).value);
    else if (isa<math::ErfOp>(op))
      vectors.map(scalar, erf({&b, vectors.lookup(op.getOperand(0))}).value);
    else
      b.clone(op, vectors)
          ->getResult(0)
          .setType(b.getVectorType(scalar.getType()));
  }
  return {&b, vectors.lookup(body.front().getTerminator()->getOperand(0))};
}
