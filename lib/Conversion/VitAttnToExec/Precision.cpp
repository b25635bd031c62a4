//===- Precision.cpp - The format of each product -------------------------===//
//
// `--precision` allows an error; it does not demand one. On a CPU, a product
// takes a more accurate format wherever that is no slower, or where bytes
// would lose too much.
//
//===----------------------------------------------------------------------===//

#include "Precision.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::vitattn;

/// Converting a factor costs about as much as narrow products save when it is
/// used this many times.
static constexpr int64_t kMinReuse = 32;

static TypeAttr toAttr(Type factor) {
  return factor.isF32() ? nullptr : TypeAttr::get(factor);
}

static bool isAtLeast(const Extent &size, int64_t limit) {
  return !size.isConstant() || size.getFactor() >= limit;
}

/// Returns true for a convolution of an image. Neighbouring pixels are nearly
/// equal and the filters take their differences, which bytes would lose.
static bool readsPatches(LinearOp op) {
  std::optional<Layout> view = getLayoutInRoot(op.getInput());
  return view && view->getDimensions().back().isSplit() &&
         !isa_and_present<AttentionOp, LayerNormOp, LinearOp, MatmulOp>(
             getViewRoot(op.getInput()).getDefiningOp());
}

FailureOr<Precision> Precision::get(StringRef name, StringRef cpu,
                                    bool isForGPU, Location loc) {
  Builder types(loc.getContext());
  Type factor = StringSwitch<Type>(name)
                    .Case("f32", types.getF32Type())
                    .Case("bf16", types.getBF16Type())
                    .Case("f16", types.getF16Type())
                    .Case("i16", types.getI16Type())
                    .Case("i8", types.getI8Type())
                    .Default(nullptr);
  if (!factor || (isForGPU && factor.isInteger()))
    return emitError(loc) << "expected a precision of f32, bf16 or f16, or on "
                          << "a CPU i16 or i8, but got '" << name << "'";
  if (isForGPU || factor.isF32())
    return Precision(factor, isForGPU);

  FailureOr<CPU> target = CPU::get(cpu, loc);
  if (failed(target))
    return failure();
  // Integers are no faster than f32 on NEON, nor with AVX alone, whose integer
  // vectors are half as wide.
  if (target->has("neon") || (target->has("avx") && !target->has("avx2")))
    return Precision(types.getF32Type(), isForGPU);
  if (factor.isInteger(8) && target->has("avx2"))
    return Precision(
        target->has("avx512vnni") ? factor : types.getIntegerType(7), isForGPU);
  // Intel's `vdpbf16ps` has half the rate of its f32 multiply-adds.
  bool isNative = factor.isBF16() && target->has("avx512bf16") &&
                  StringRef(target->name).starts_with("znver");
  return Precision(isNative ? factor : types.getI16Type(), isForGPU);
}

Type Precision::getWideFactor() const {
  return factor.isInteger() ? IntegerType::get(factor.getContext(), 16)
                            : factor;
}

TypeAttr Precision::choose(LinearOp op) const {
  if (isForGPU)
    return toAttr(factor);
  Shape input = getShape(op.getInput());
  if (!input.back().isConstant() ||
      !isAtLeast(getShape(op.getWeight()).back(), kMinReuse))
    return nullptr;
  if (getPanelWidth(op.getWeight()))
    return toAttr(readsPatches(op) ? getWideFactor() : factor);
  Extent rows = getElementCount(ArrayRef(input).drop_back());
  return isAtLeast(rows, kMinReuse) ? toAttr(getWideFactor()) : nullptr;
}

TypeAttr Precision::choose(MatmulOp) const {
  return isForGPU ? toAttr(factor) : nullptr;
}

TypeAttr Precision::choose(AttentionOp op) const {
  if (isForGPU)
    return toAttr(factor);
  // Keys and values are converted for all queries, and weights for all of a
  // head's columns.
  constexpr int64_t kMaxHeadSize = 256;
  bool pays = isAtLeast(getShape(op.getQuery()).end()[-2], 2 * kMinReuse) &&
              isAtLeast(getShape(op.getKey()).end()[-2], 2 * kMinReuse) &&
              isAtLeast(getShape(op.getValue()).back(), kMinReuse / 2);
  return pays && !op.hasHeadsAbove(kMaxHeadSize) ? toAttr(getWideFactor())
                                                 : nullptr;
}
