//===- Layer.h - Three kernels, seen head by head ---------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_EXEC_IR_LAYER_H
#define VITATTN_DIALECT_EXEC_IR_LAYER_H

#include "vitattn/Dialect/Exec/IR/Exec.h"

namespace mlir::vitattn::exec {

/// The kernels of an `exec.layer`, with the operands of its two projections
/// regrouped to have the attention's batch: an entry for each head of each
/// sequence.
struct LayerParts {
  /// The operands of one product, as `exec.matmul` has them.
  struct Product {
    Layout rhs;
    SmallVector<Layout, 0> extras;
  };

  /// Takes `attend` to read `project`'s result, and `merge` to read its output.
  /// Fails unless they do so as self-attention with adjacent heads does.
  static std::optional<LayerParts> match(MatmulOp project, AttentionOp attend,
                                         MatmulOp merge);

  MatmulOp project;
  AttentionOp attend;
  MatmulOp merge;
  int64_t heads = 1;
  Layout input, result;
  Product query, key, value, output;
};

/// Lists what the three kernels have for each of their buffers, for those that
/// are the layer's buffers and in its order.
template <typename T>
SmallVector<T> joinLayerOperands(AttentionOp attend, ArrayRef<T> ofProject,
                                 ArrayRef<T> ofAttend, ArrayRef<T> ofMerge) {
  ArrayRef<T> weights = ofAttend.take_back(attend.getResultCount() - 1);
  return llvm::to_vector_of<T>(llvm::concat<const T>(
      ofProject.drop_back(), ofAttend.slice(3, attend.getExtras().size()),
      ofMerge.drop_front(), std::move(weights)));
}

} // namespace mlir::vitattn::exec

#endif // VITATTN_DIALECT_EXEC_IR_LAYER_H
