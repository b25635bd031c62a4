//===- BroadcastKernel.cpp - Tiles from vector instructions ---------------===//

#include "BroadcastKernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

Tile BroadcastKernel::multiply(Builder &b, const TileProduct &product) const {
  const auto &[lhs, rows, depth, panel, vectorCount, starts, alongside] =
      product;
  SmallVector<Matrix, 0> lhsRows;
  SmallVector<Variables, 8> sums(rows.bound);
  for (int64_t row : llvm::seq(rows.bound)) {
    lhsRows.push_back(lhs.from(rows[row], 0));
    for (int64_t vector : llvm::seq(vectorCount)) {
      Vec start = starts.empty() ? b.splat(0.0F) : starts[vector];
      if (format.isInteger())
        start.value = reinterpret(start, b.getIntegerType(format.getSum()));
      sums[row].emplace_back(start);
    }
  }

  b.loop(depth.begin, depth.end, 1, [&](Int k) {
    if (alongside)
      alongside(k);
    Vectors factors;
    for (int64_t vector : llvm::seq(vectorCount))
      factors.push_back(panel.at(k, vector * b.getLanes()).loadVector());
    for (int64_t row : llvm::seq(rows.bound)) {
      Vec word = lhsRows[row].at(0, k).loadSplat();
      for (auto [sum, factor] : llvm::zip_equal(sums[row], factors))
        sum.set(multiplyAdd(word, factor, *sum));
    }
  });

  Tile tile(vectorCount);
  for (const Variables &row : sums)
    for (auto [strip, sum] : llvm::zip_equal(tile, row))
      strip.push_back(finish(*sum));
  return tile;
}

Vec BroadcastKernel::finish(Vec sum) const {
  if (!format.isInteger())
    return sum;
  Builder &b = *sum.builder;
  Value total = sum.value;
  if (format.hasShortSums()) {
    Type wide = cast<VectorType>(total.getType()).clone(b.getI32Type());
    total =
        addAdjacent(b, arith::ExtSIOp::create(b, wide, total), b.getLanes());
  }
  return {&b,
          arith::SIToFPOp::create(b, b.getVectorType(b.getF32Type()), total)};
}

Value BroadcastKernel::reinterpret(Vec words, Type element) {
  Builder &b = *words.builder;
  auto type = VectorType::get(
      {b.getLanes() * 32 / element.getIntOrFloatBitWidth()}, element);
  return LLVM::BitcastOp::create(b, type, words.value);
}

Value BroadcastKernel::add(Builder &b, Value lhs, Value rhs) {
  return getElementTypeOrSelf(lhs).isInteger()
             ? arith::AddIOp::create(b, lhs, rhs).getResult()
             : arith::AddFOp::create(b, lhs, rhs).getResult();
}

Value BroadcastKernel::addAdjacent(Builder &b, Value terms, int64_t count) {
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
