//===- Scalar.h - Arithmetic inside elementwise ops -------------*- C++ -*-===//

#ifndef VITATTN_LIB_IMPORT_SCALAR_H
#define VITATTN_LIB_IMPORT_SCALAR_H

#include "FoldingBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::vitattn::importer {

/// A scalar in the body of an elementwise op, so that formulas read as such.
struct Scalar {
  GraphBuilder *b;
  Value value;

  /// Returns a constant beside this scalar.
  Scalar with(double number) const {
    return {b,
            arith::ConstantOp::create(*b, b->getF32FloatAttr(float(number)))};
  }
  template <typename Op, typename... Others>
  Scalar apply(Others... others) const {
    return {b, Op::create(*b, value, others.value...)};
  }
  Scalar compare(arith::CmpFPredicate predicate, Scalar other) const {
    return {b, arith::CmpFOp::create(*b, predicate, value, other.value)};
  }
};

inline Scalar operator+(Scalar x, Scalar y) {
  return x.apply<arith::AddFOp>(y);
}
inline Scalar operator-(Scalar x, Scalar y) {
  return x.apply<arith::SubFOp>(y);
}
inline Scalar operator*(Scalar x, Scalar y) {
  return x.apply<arith::MulFOp>(y);
}
inline Scalar operator/(Scalar x, Scalar y) {
  return x.apply<arith::DivFOp>(y);
}
inline Scalar operator+(Scalar x, double y) { return x + x.with(y); }
inline Scalar operator*(Scalar x, double y) { return x * x.with(y); }
inline Scalar max(Scalar x, Scalar y) { return x.apply<arith::MaximumFOp>(y); }
inline Scalar min(Scalar x, Scalar y) { return x.apply<arith::MinimumFOp>(y); }
inline Scalar sqrt(Scalar x) { return x.apply<math::SqrtOp>(); }
inline Scalar tanh(Scalar x) { return x.apply<math::TanhOp>(); }
inline Scalar select(Scalar condition, Scalar x, Scalar y) {
  return condition.apply<arith::SelectOp>(x, y);
}

using Scalars = ArrayRef<Scalar>;

/// Returns `tensor` as it was before any broadcasts.
Value stripBroadcasts(Value tensor);

/// Applies `formula` to the elements of `inputs`. A broadcast input is used as
/// it was before, and the result is broadcast instead; constants then still
/// fold under a run-time batch.
Value compute(FoldingBuilder &b, ArrayRef<Value> inputs,
              function_ref<Scalar(Scalars)> formula);

bool isBoolean(Value tensor);
/// Returns booleans as 0 and 1, and any other tensor as it is.
Value toFloat(FoldingBuilder &b, Value tensor);

/// These leave the graph in the form that fusion looks for: no addition of
/// zeros, a bias inside its linear, and a constant factor as a scale.
Value add(FoldingBuilder &b, Value lhs, Value rhs);
Value multiply(FoldingBuilder &b, Value lhs, Value rhs);

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_SCALAR_H
