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
  auto getType = [&](Type element) { return VectorType::get({lanes * group}, element); };
  Value left = LLVM::BitcastOp::create(b, getType(format.getElement()), lhs.value);
  Value right = LLVM::BitcastOp::create(b, getType(format.getElement()), rhs.value);
  if (StringRef name = getIntrinsic(lanes); !name.empty())
    return {&b, LLVM::CallIntrinsicOp::create(b, sum.value.getType(), b.getStringAttr(name),
                                              ValueRange{sum.value, left, right})
                    .getResult(0)};

  Type wide = getType(format.isInteger() ? Type(b.getI32Type()) : b.getF32Type());
  auto widen = [&](Value entries, bool isUnsigned) -> Value {
    if (!format.isInteger())
      return arith::ExtFOp::create(b, wide, entries);
    if (isUnsigned)
      return arith::ExtUIOp::create(b, wide, entries);
    return arith::ExtSIOp::create(b, wide, entries);
  };
  left = widen(left, format.isI8());
  right = widen(right, /*isUnsigned=*/false);
  Value products = format.isInteger() ? arith::MulIOp::create(b, left, right).getResult()
                                      : arith::MulFOp::create(b, left, right).getResult();
  auto add = [&](Value first, Value second) {
    return format.isInteger() ? arith::AddIOp::create(b, first, second).getResult()
                              : arith::AddFOp::create(b, first, second).getResult();
  };
  Value total;
  for (int64_t place : llvm::seq(group)) {
    Value part = vector::ShuffleOp::create(
        b, products, products,
        llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) { return lane * group + place; }));
    total = total ? add(total, part) : part;
  }
  return {&b, add(sum.value, total)};
}
