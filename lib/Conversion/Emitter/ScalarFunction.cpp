//===- ScalarFunction.cpp - A kernel's body, on registers -----------------===//

#include "vitattn/Conversion/Emitter/ScalarFunction.h"

#include "vitattn/Conversion/Emitter/ElementaryFunctions.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::emitter;

/// Returns the function that replaces `op`, or null to leave it to upstream.
static Vec (*findFunction(Operation *op, bool isRough))(Vec) {
  return TypeSwitch<Operation *, Vec (*)(Vec)>(op)
      .Case([](math::ExpOp) { return emitter::exp; })
      .Case([](math::LogOp) { return emitter::log; })
      .Case([&](math::ErfOp) { return isRough ? roughErf : emitter::erf; })
      .Default(nullptr);
}

Vec emitter::applyRegion(Builder &b, Region &body, ArrayRef<Vec> arguments,
                         bool isRough) {
  IRMapping vectors;
  for (auto [scalar, vector] : llvm::zip_equal(body.getArguments(), arguments))
    vectors.map(scalar, vector.value);
  auto lookup = [&](Value scalar) { return Vec{&b, vectors.lookup(scalar)}; };
  for (Operation &op : body.front().without_terminator()) {
    Value scalar = op.getResult(0), exact = getRoundedValue(scalar);
    if (isa<arith::ConstantOp>(op))
      vectors.map(scalar, b.splat(b.clone(op)->getResult(0)).value);
    else if (auto *function = findFunction(&op, isRough))
      vectors.map(scalar, function(lookup(op.getOperand(0))).value);
    else if (exact && op.getOperand(0).getType().isF16() && b.getLanes() > 1)
      // Not every CPU has instructions for f16.
      vectors.map(scalar, roundThroughF16(lookup(exact)).value);
    else
      b.clone(op, vectors)
          ->getResult(0)
          .setType(b.getVectorType(scalar.getType()));
    if (isRough)
      contractible(lookup(scalar));
  }
  return lookup(body.front().getTerminator()->getOperand(0));
}
