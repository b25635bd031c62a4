//===- ScalarRegion.cpp - Regions of scalar arithmetic --------------------===//

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

/// 16-bit arithmetic lasts until `--vitattn-widen-floats`.
static bool isScalarType(Type type) {
  return isArithmeticType(type) || (isElementType(type) && type.isFloat());
}

static bool isSupported(Operation &op) {
  if (isa<arith::ExtFOp, arith::SIToFPOp>(op))
    return isScalarType(op.getResult(0).getType());
  if (isa<arith::TruncFOp>(op))
    return isElementType(op.getResult(0).getType()) &&
           !cast<arith::TruncFOp>(op).getRoundingmode();
  return isa<arith::ConstantOp, arith::AddFOp, arith::SubFOp, arith::MulFOp,
             arith::DivFOp, arith::NegFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::CmpFOp, arith::SelectOp, arith::AndIOp, arith::OrIOp,
             arith::XOrIOp, arith::UIToFPOp, math::AbsFOp, math::SqrtOp,
             math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp>(op) &&
         llvm::all_of(op.getOperandTypes(), isScalarType) &&
         llvm::all_of(op.getResultTypes(), isScalarType);
}

LogicalResult vitattn::verifyScalarRegion(Region &region, TypeRange arguments,
                                          Type result) {
  Operation *owner = region.getParentOp();
  if (region.empty()) {
    if (arguments.size() == 1)
      return success();
    return owner->emitOpError("expected a region that uses the extra operands");
  }
  Block &block = region.front();
  if (!llvm::equal(block.getArgumentTypes(), arguments))
    return owner->emitOpError()
           << "expected the region's arguments to be (" << arguments
           << "), but got (" << block.getArgumentTypes() << ")";
  auto yield = dyn_cast<YieldOp>(block.back());
  if (!yield || yield.getValue().getType() != result)
    return owner->emitOpError()
           << "expected the region to end in a 'vitattn.yield' of " << result;
  for (Operation &op : block.without_terminator())
    if (!isSupported(op))
      return op.emitOpError("is not supported in a scalar region; the "
                            "reference for 'vitattn.elementwise' lists the ops "
                            "and types that are");
  return success(llvm::all_of(block, [](Operation &op) {
    return succeeded(verifyAttributeNames(&op));
  }));
}

void vitattn::buildScalarRegion(OpBuilder &builder, Location loc,
                                Region &region, TypeRange arguments,
                                function_ref<Value(ValueRange)> build) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(
      &region, {}, arguments, SmallVector<Location>(arguments.size(), loc));
  YieldOp::create(builder, loc, build(block->getArguments()));
}

Value vitattn::inlineScalarRegion(OpBuilder &builder, Region &region,
                                  ValueRange arguments) {
  if (region.empty())
    return arguments.front();
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return mapping.lookup(region.front().getTerminator()->getOperand(0));
}

bool vitattn::isPointwise(Operation *op) {
  return isa_and_present<ElementwiseOp, ScaleOp, RescaleOp>(op);
}

template <typename Cast>
static bool isCast(Operation *op) {
  auto elementwise = dyn_cast_if_present<ElementwiseOp>(op);
  if (!elementwise || op->getNumOperands() != 1)
    return false;
  Block &body = elementwise.getBody().front();
  auto cast = body.back().getOperand(0).getDefiningOp<Cast>();
  return cast && cast.getIn() == body.getArgument(0);
}

bool vitattn::isCastFromHalf(Operation *op) {
  return isCast<arith::ExtFOp>(op);
}
bool vitattn::isCastToHalf(Operation *op) {
  return isCast<arith::TruncFOp>(op);
}

Value vitattn::getRoundedValue(Value scalar) {
  auto widen = scalar.getDefiningOp<arith::ExtFOp>();
  auto round = widen ? widen.getIn().getDefiningOp<arith::TruncFOp>() : nullptr;
  return round ? round.getIn() : nullptr;
}

Value vitattn::inlinePointwise(OpBuilder &builder, Operation *op,
                               ValueRange arguments) {
  if (isa<RescaleOp>(op))
    return arith::MulFOp::create(builder, op->getLoc(), arguments[0],
                                 arguments[1]);
  auto scale = dyn_cast<ScaleOp>(op);
  if (!scale)
    return inlineScalarRegion(builder, cast<ElementwiseOp>(op).getBody(),
                              arguments);
  Value factor =
      arith::ConstantOp::create(builder, op->getLoc(), scale.getFactorAttr());
  return arith::MulFOp::create(builder, op->getLoc(), arguments[0], factor);
}

SmallVector<Type> vitattn::getElementTypes(ValueRange tensors) {
  return llvm::map_to_vector(
      tensors, [](Value tensor) { return getElementTypeOrSelf(tensor); });
}

SmallVector<Type> vitattn::getFusedArgumentTypes(MLIRContext *context,
                                                 ValueRange extras) {
  SmallVector<Type> types = getElementTypes(extras);
  types.insert(types.begin(), Float32Type::get(context));
  return types;
}

Value vitattn::createElementwise(OpBuilder &builder, Location loc, Type type,
                                 ValueRange inputs,
                                 function_ref<Value(ValueRange)> build) {
  auto op = ElementwiseOp::create(builder, loc, type, inputs);
  buildScalarRegion(builder, loc, op.getBody(), getElementTypes(inputs), build);
  return op;
}
