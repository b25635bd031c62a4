//===- ScalarRegion.h - Regions of scalar arithmetic ------------*- C++ -*-===//
//
// The body of an elementwise op, an epilogue and an attention's bias or mask
// are all the same thing: a block of scalar ops that yields one value.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_DIALECT_VITATTN_IR_SCALARREGION_H
#define VITATTN_DIALECT_VITATTN_IR_SCALARREGION_H

#include "mlir/IR/Builders.h"

namespace mlir::vitattn {

/// Checks that `region` maps the `arguments` types to `result` using only the
/// ops that every back end supports.
LogicalResult verifyScalarRegion(Region &region, TypeRange arguments,
                                 Type result);

/// Fills the empty `region` with what `build` creates and returns.
void buildScalarRegion(OpBuilder &builder, Location loc, Region &region,
                       TypeRange arguments,
                       function_ref<Value(ValueRange)> build);

/// Copies the computation in `region`, applied to `arguments`, to the
/// builder's position. An empty region stands for its first argument.
Value inlineScalarRegion(OpBuilder &builder, Region &region,
                         ValueRange arguments);

/// Returns true for the ops that are a scalar function of their broadcast
/// operands: elementwise, scale and rescale.
bool isPointwise(Operation *op);

/// Returns true for an elementwise op that only widens a 16-bit float to f32,
/// and for one that only rounds to such a float.
bool isCastFromHalf(Operation *op);
bool isCastToHalf(Operation *op);

/// If `scalar` is an f32 value rounded to 16 bits and widened again, returns
/// that value. Otherwise returns null.
Value getRoundedValue(Value scalar);

/// Emits a pointwise op's function, applied to `arguments`.
Value inlinePointwise(OpBuilder &builder, Operation *op, ValueRange arguments);

/// Returns the element types of `tensors`.
SmallVector<Type> getElementTypes(ValueRange tensors);

/// Returns the argument types of a region that is fused into another op: the
/// f32 value which that op computes, then the elements of `extras`.
SmallVector<Type> getFusedArgumentTypes(MLIRContext *context,
                                        ValueRange extras);

/// Creates an elementwise op of type `type` that computes what `build` does.
Value createElementwise(OpBuilder &builder, Location loc, Type type,
                        ValueRange inputs,
                        function_ref<Value(ValueRange)> build);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_SCALARREGION_H
