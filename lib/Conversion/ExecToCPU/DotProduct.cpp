//===- DotProduct.cpp - One multiply-add, in any format -------------------===//
//
// Without the one instruction, the product is spelled out in portable vector
// code with the same result. For i16, LLVM makes that `pmaddwd`.
//
//===----------------------------------------------------------------------===//

#include "DotProduct.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

StringRef DotProduct::getIntrinsic(int64_t lanes) const {
  if (format.hasShortSums()) {
    if (lanes == 16 && cpu.has("avx512bw"))
      return "llvm.x86.avx512.pmaddubs.w.512";
    return lanes == 8 && cpu.has("avx2") ? "llvm.x86.avx2.pmadd.ub.sw" : "";
  }
  if (lanes != 16 || !cpu.has(format.isInteger() ? "avx512vnni" : "avx512bf16"))
    return {};
  return !format.isInteger() ? "llvm.x86.avx512bf16.dpbf16ps.512"
         : format.hasBytes() ? "llvm.x86.avx512.vpdpbusd.512"
                             : "llvm.x86.avx512.vpdpwssd.512";
}

/// Returns the same bits as a vector of another type.
static Value reinterpret(Vec words, Type element) {
  emitter::Builder &b = *words.builder;
  auto type = VectorType::get(
      {b.getLanes() * 32 / element.getIntOrFloatBitWidth()}, element);
  return LLVM::BitcastOp::create(b, type, words.value);
}

static Value add(emitter::Builder &b, Value lhs, Value rhs) {
  return getElementTypeOrSelf(lhs).isInteger()
             ? arith::AddIOp::create(b, lhs, rhs).getResult()
             : arith::AddFOp::create(b, lhs, rhs).getResult();
}

static Value widen(emitter::Builder &b, Value entries, Type element,
                   bool isUnsigned = false) {
  Type wide = cast<VectorType>(entries.getType()).clone(element);
  if (!element.isInteger())
    return arith::ExtFOp::create(b, wide, entries);
  if (isUnsigned)
    return arith::ExtUIOp::create(b, wide, entries);
  return arith::ExtSIOp::create(b, wide, entries);
}

/// Adds adjacent elements until `count` are left.
static Value addAdjacent(emitter::Builder &b, Value terms, int64_t count) {
  int64_t group = cast<VectorType>(terms.getType()).getNumElements() / count;
  Value total;
  for (int64_t place : llvm::seq(group)) {
    Value part = vector::ShuffleOp::create(
        b, terms, terms,
        llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) {
          return lane * group + place;
        }));
    total = total ? add(b, total, part) : part;
  }
  return total;
}

Vec DotProduct::start(Vec words) const {
  if (!format.isInteger())
    return words;
  emitter::Builder &b = *words.builder;
  return {&b, reinterpret(words,
                          b.getIntegerType(format.hasShortSums() ? 16 : 32))};
}

Vec DotProduct::operator()(Vec lhs, Vec rhs, Vec sum) const {
  if (format.isF32())
    return fma(lhs, rhs, sum);

  emitter::Builder &b = *sum.builder;
  auto sums = cast<VectorType>(sum.value.getType());
  Type entry = format.hasBytes() ? b.getI8Type() : format.getElement();
  Value left = reinterpret(lhs, entry), right = reinterpret(rhs, entry);
  if (StringRef name = getIntrinsic(b.getLanes()); !name.empty()) {
    auto call = [&](ValueRange operands) {
      return LLVM::CallIntrinsicOp::create(b, sums, b.getStringAttr(name),
                                           operands)
          .getResult(0);
    };
    return {&b, format.hasShortSums() ? add(b, sum.value, call({left, right}))
                                      : call({sum.value, left, right})};
  }

  left = widen(b, left, sums.getElementType(), format.hasBytes());
  right = widen(b, right, sums.getElementType());
  Value products = format.isInteger()
                       ? arith::MulIOp::create(b, left, right).getResult()
                       : arith::MulFOp::create(b, left, right).getResult();
  return {&b,
          add(b, sum.value, addAdjacent(b, products, sums.getNumElements()))};
}

Vec DotProduct::finish(Vec sum) const {
  if (!format.isInteger())
    return sum;
  emitter::Builder &b = *sum.builder;
  Value total = sum.value;
  if (format.hasShortSums())
    total = addAdjacent(b, widen(b, total, b.getI32Type()), b.getLanes());
  return {&b,
          arith::SIToFPOp::create(b, b.getVectorType(b.getF32Type()), total)};
}
