//===- Rewriting.h - Helpers that graph rewrites share ----------*- C++ -*-===//

#ifndef VITATTN_LIB_DIALECT_VITATTN_TRANSFORMS_REWRITING_H
#define VITATTN_LIB_DIALECT_VITATTN_TRANSFORMS_REWRITING_H

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "mlir/IR/PatternMatch.h"

namespace mlir::vitattn {

/// Returns `tensor` seen through `layout`, merged with the view that it is.
Value createView(OpBuilder &builder, Value tensor, const Layout &layout);

/// Returns `tensor` with its last two dimensions exchanged.
Value createMatrixTranspose(OpBuilder &builder, Value tensor);

/// Broadcasts each operand of a pointwise op to its result, and returns them
/// seen through `layout`. Creates nothing unless every one stays strided.
std::optional<SmallVector<Value>>
viewOperands(OpBuilder &builder, Operation *op, const Layout &layout);

/// Returns true for a reshape that keeps the last two dimensions, and so keeps
/// every score in its row and column.
bool isRegroup(Operation *op);

/// Kernels unroll a scalar region once for each vector of a tile, so merging
/// stops at this size.
inline constexpr size_t kMaxRegionOps = 128;
size_t countScalarOps(Operation *op);

/// Returns the one op that uses `value`, however often, or null.
Operation *getOnlyUser(Value value);

/// Removes the `extras` that a fused `region` does not use, and the region if
/// it then does nothing.
void pruneFusedRegion(Region &region, MutableOperandRange extras);

/// Takes `view` as a view of a row-major tensor of `shape`, and returns the row
/// or the column that each of its elements comes from, if that is strided.
std::optional<Layout> getRowIndices(const Layout &view, ArrayRef<Extent> shape);
std::optional<Layout> getColumnIndices(const Layout &view,
                                       ArrayRef<Extent> shape);

/// Checks the graph and applies `patterns` until nothing changes.
LogicalResult rewriteGraph(func::FuncOp function, RewritePatternSet patterns);

/// Collects the tensors that a merged scalar region reads, each once.
class RegionOperands {
public:
  void add(ValueRange more) { tensors.insert_range(more); }
  ArrayRef<Value> get() const { return tensors.getArrayRef(); }

  /// Pairs the collected tensors with the region's arguments.
  void bind(ValueRange arguments) { scalars.map(tensors, arguments); }
  /// Says that `scalar` is the current element of `tensor`.
  void bind(Value tensor, Value scalar) { scalars.map(tensor, scalar); }
  /// Returns the current elements of tensors that have been bound.
  SmallVector<Value> lookup(ValueRange bound) const;

private:
  SetVector<Value> tensors;
  IRMapping scalars;
};

} // namespace mlir::vitattn

#endif // VITATTN_LIB_DIALECT_VITATTN_TRANSFORMS_REWRITING_H
