//===- GraphBuilder.h - Builds graphs from shape rules ----------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_IR_GRAPHBUILDER_H
#define VITATTN_DIALECT_VITATTN_IR_GRAPHBUILDER_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/Builders.h"

namespace mlir::vitattn {

/// Creates graph ops with inferred result types. An op that breaks its shape
/// rule is reported and gives a null value, and so does any op on a null value,
/// silently. A chain of calls therefore needs only one check, at its end.
class GraphBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// If set, takes each broken rule's message in place of a diagnostic, with
  /// the run-time sizes that could be fixed to meet it.
  std::function<void(StringRef message, ArrayRef<StringRef> sizes)> onProblem;

  Value constant(ArrayRef<int64_t> shape, ArrayRef<float> values);

  Value linear(Value input, Value weight, std::optional<Value> bias = {});
  Value matmul(Value lhs, Value rhs, bool transposeRhs = false);
  Value scale(Value input, float factor);
  Value softmax(Value input, int64_t axis = -1);
  Value layerNorm(Value input, float epsilon, bool isRMS = false);
  Value reduce(Value input, int64_t axis, Reduction kind);
  /// Returns `isnan(input) ? 0 : input`.
  Value zeroNaNs(Value input);
  /// The result has the element type of the scalar that `build` returns.
  Value elementwise(ValueRange inputs, function_ref<Value(ValueRange)> build);
  /// Applies a scalar op to each element.
  template <typename ScalarOp, typename... Values>
  Value map(Values... inputs) {
    return elementwise({inputs...}, [&](ValueRange scalars) {
      return ScalarOp::create(*this, scalars.back().getType(), scalars);
    });
  }

  Value reshape(Value input, ArrayRef<Extent> shape);
  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value slice(Value input, int64_t axis, int64_t start, int64_t size,
              int64_t step = 1);
  Value broadcast(Value input, ArrayRef<Extent> shape);
  Value view(Value input, const Layout &layout);
  Value concat(ValueRange inputs, int64_t axis);

private:
  /// Creates an `Op` whose result is first declared with `shape`.
  template <typename Op, typename... Arguments>
  Value add(ValueRange operands, ArrayRef<Extent> shape,
            const Arguments &...arguments);
  Value infer(Operation *op);
};

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_GRAPHBUILDER_H
