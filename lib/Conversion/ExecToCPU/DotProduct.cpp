//===- DotProduct.cpp - One multiply-add, in any format -------------------===//
//
// Without the one instruction, the product is spelled out in portable vector
// code with the same result. For i16, LLVM makes that `pmaddwd`.
//
//===----------------------------------------------------------------------===//

#include "DotProduct.h"

#include "VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

StringRef DotProduct::getIntrinsic(int64_t lanes) const {
  if (lanes != 16 || !cpu.has(format.isInteger() ? "avx512vnni" : "avx512bf16"))
    return {};
  return !format.isInteger() ? "llvm.x86.avx512bf16.dpbf16ps.512"
         : format.isI8()     ? "llvm.x86.avx512.vpdpbusd.512"
                             : "llvm.x86.avx512.vpdpwssd.512";
}

Vec DotProduct::operator()(Vec lhs, Vec rhs, Vec sum) const {
  if (format.isF32())
    return fma(lhs, rhs, sum);

  emitter::Builder &b = *sum.builder;
  int64_t lanes = b.getLanes(), group = format.getGroup();
  auto getType = [&](Type element) {
    return VectorType::get({lanes * group}, element);
  };
  Value left =
      LLVM::BitcastOp::create(b, getType(format.getElement()), lhs.value);
  Value right =
      LLVM::BitcastOp::create(b, getType(format.getElement()), rhs.value);
  auto call = [&](StringRef name, Type result, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(b, result, b.getStringAttr(name),
                                         operands)
        .getResult(0);
  };
  if (StringRef name = getIntrinsic(lanes); !name.empty())
    return {&b, call(name, sum.value.getType(), {sum.value, left, right})};

  // With AVX2, pairs of bytes first become 16-bit sums, which are then added
  // as products with 1.
  if (format.isI8() &&
      (lanes == 8 ? cpu.has("avx2") : lanes == 16 && cpu.has("avx512bw"))) {
    auto pairs = VectorType::get({2 * lanes}, b.getI16Type());
    Value sums = call(lanes == 8 ? "llvm.x86.avx2.pmadd.ub.sw"
                                 : "llvm.x86.avx512.pmaddubs.w.512",
                      pairs, {left, right});
    Value ones =
        arith::ConstantOp::create(b, DenseElementsAttr::get(pairs, int16_t(1)));
    Value total = call(lanes == 8 ? "llvm.x86.avx2.pmadd.wd"
                                  : "llvm.x86.avx512.pmaddw.d.512",
                       sum.value.getType(), {sums, ones});
    return {&b, arith::AddIOp::create(b, sum.value, total)};
  }

  Type wide =
      getType(format.isInteger() ? Type(b.getI32Type()) : b.getF32Type());
  auto widen = [&](Value entries, bool isUnsigned) -> Value {
    if (!format.isInteger())
      return arith::ExtFOp::create(b, wide, entries);
    if (isUnsigned)
      return arith::ExtUIOp::create(b, wide, entries);
    return arith::ExtSIOp::create(b, wide, entries);
  };
  left = widen(left, format.isI8());
  right = widen(right, /*isUnsigned=*/false);
  Value products = format.isInteger()
                       ? arith::MulIOp::create(b, left, right).getResult()
                       : arith::MulFOp::create(b, left, right).getResult();
  auto add = [&](Value first, Value second) {
    return format.isInteger()
               ? arith::AddIOp::create(b, first, second).getResult()
               : arith::AddFOp::create(b, first, second).getResult();
  };
  Value total;
  for (int64_t place : llvm::seq(group)) {
    Value part = vector::ShuffleOp::create(
        b, products, products,
        llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
          return lane * group + place;
        }));
    total = total ? add(total, part) : part;
  }
  return {&b, add(sum.value, total)};
}
