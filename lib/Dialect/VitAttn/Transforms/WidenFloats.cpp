//===- WidenFloats.cpp - Compute 16-bit graphs in f32 ---------------------===//
//
// Every 16-bit value becomes f32. Casts after the arguments and before the
// results keep the function's type.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Endian.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_WIDENFLOATSPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

static bool isHalf(Value value) {
  return getElementTypeOrSelf(value).isFloat(16);
}

static Type widen(Type type) {
  Type element = Float32Type::get(type.getContext());
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? RankedTensorType::get(tensor.getShape(), element,
                                        tensor.getEncoding())
                : element;
}

template <typename Cast>
static Value createCast(OpBuilder &builder, Value tensor, Type type) {
  return createElementwise(
      builder, tensor.getLoc(), type, tensor, [&](ValueRange x) {
        return Cast::create(builder, tensor.getLoc(),
                            getElementTypeOrSelf(type), x[0]);
      });
}

static TypedAttr widenConstant(TypedAttr value) {
  Type type = widen(value.getType());
  if (auto scalar = dyn_cast<FloatAttr>(value))
    return FloatAttr::get(type, scalar.getValueAsDouble());
  auto dense = dyn_cast<DenseElementsAttr>(value);
  ArrayRef<char> bytes = dense
                             ? dense.getRawData()
                             : cast<DenseResourceElementsAttr>(value).getData();
  bool isF16 = getElementTypeOrSelf(value.getType()).isF16();
  SmallVector<float, 0> floats;
  floats.reserve(bytes.size() / sizeof(uint16_t));
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(uint16_t)) {
    uint16_t bits = llvm::support::endian::read16le(&bytes[offset]);
    floats.push_back(isF16 ? widenF16(bits) : widenBF16(bits));
  }
  return DenseElementsAttr::get(cast<ShapedType>(type), ArrayRef(floats));
}

static void widenOp(Operation *op) {
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  if (auto extend = dyn_cast<arith::ExtFOp>(op)) {
    extend.replaceAllUsesWith(extend.getIn());
    return extend.erase();
  }
  // A rounding that the graph asks for stays.
  if (auto round = dyn_cast<arith::TruncFOp>(op)) {
    auto extend = arith::ExtFOp::create(
        builder, op->getLoc(), builder.getF32Type(), round.getResult());
    return round.getResult().replaceAllUsesExcept(extend, extend);
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && isHalf(constant))
    constant.setValueAttr(widenConstant(constant.getValue()));
  SmallVector<Value> values(op->getResults());
  for (Region &region : op->getRegions())
    llvm::append_range(values, region.getArguments());
  for (Value value : llvm::make_filter_range(values, isHalf))
    value.setType(widen(value.getType()));
}

namespace {
struct WidenFloatsPass : vitattn::impl::WidenFloatsPassBase<WidenFloatsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(verifyGraph(function)))
      return signalPassFailure();
    if (!computesInHalves(function))
      return;

    SmallVector<Operation *> ops;
    function.getBody().walk([&](Operation *op) { ops.push_back(op); });
    auto builder = OpBuilder::atBlockBegin(&function.front());
    for (Value argument :
         llvm::make_filter_range(function.getArguments(), isHalf)) {
      Value wide = createCast<arith::ExtFOp>(builder, argument,
                                             widen(argument.getType()));
      argument.replaceAllUsesExcept(wide, wide.getDefiningOp());
    }
    llvm::for_each(ops, widenOp);

    Operation *terminator = function.front().getTerminator();
    builder.setInsertionPoint(terminator);
    for (auto [result, type] : llvm::zip_equal(terminator->getOpOperands(),
                                               function.getResultTypes()))
      if (result.get().getType() != type)
        result.set(createCast<arith::TruncFOp>(builder, result.get(), type));
  }
};
} // namespace
