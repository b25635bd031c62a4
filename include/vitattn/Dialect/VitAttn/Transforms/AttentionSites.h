//===- AttentionSites.h - Where a graph attends -----------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_TRANSFORMS_ATTENTIONSITES_H
#define VITATTN_DIALECT_VITATTN_TRANSFORMS_ATTENTIONSITES_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::vitattn {

/// One attention, fused or not.
struct AttentionSite {
  /// The attention op, or the softmax.
  Operation *op = nullptr;
  /// For a softmax, the weights that multiply the values.
  Value weights;
  /// Any leading dimensions other than the heads count as the batch.
  Extent batch, heads, queries, keys, headSize;
};

/// Returns, in order, each attention op whose output is read, and each softmax
/// that lies between two matrix products.
SmallVector<AttentionSite, 0> findAttentionSites(func::FuncOp function);

/// Says why `softmax` is still in the graph.
StringRef explainNotFused(SoftmaxOp softmax);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_TRANSFORMS_ATTENTIONSITES_H
