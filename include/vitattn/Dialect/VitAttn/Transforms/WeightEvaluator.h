//===- WeightEvaluator.h - Weights at compile time --------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_TRANSFORMS_WEIGHTEVALUATOR_H
#define VITATTN_DIALECT_VITATTN_TRANSFORMS_WEIGHTEVALUATOR_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include <memory>

namespace mlir::vitattn {

/// The elements of an evaluated weight.
struct WeightElements {
  /// Copies them as the matrix whose columns are the axes from `axis` on. Each
  /// `panelWidth` columns go to their own panel, with rows `rowStride` elements
  /// apart.
  void copyMatrix(int64_t axis, char *target, int64_t rowStride,
                  int64_t panelWidth = INT64_MAX) const;
  /// Calls `callback` on the number and the values of each row of f32 elements.
  void forEachRow(function_ref<void(int64_t, ArrayRef<float>)> callback) const;

  /// Empty when the elements lie in an attribute.
  std::shared_ptr<char[]> owner;
  const char *data = nullptr;
  int64_t elementBytes = 0;
  Layout layout;
};

/// Computes tensors that satisfy `isWeight`. It evaluates each step once,
/// however many others share it, and keeps it until its last read. A view of a
/// constant is read where it lies.
class WeightEvaluator {
public:
  /// Every `read` and `write` is announced before the first of them.
  void expectRead(Value weight);
  void expectWrite(Value weight);

  WeightElements read(Value weight);
  /// Stores `weight` in zeroed memory at `target`.
  void write(Value weight, char *target);

private:
  WeightElements evaluate(Value weight);

  DenseMap<Value, int64_t> readsLeft;
  DenseMap<Value, WeightElements> kept;
};

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_TRANSFORMS_WEIGHTEVALUATOR_H
