//===- BroadcastKernel.cpp - Tiles from vector instructions ---------------===//

#include "BroadcastKernel.h"

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

/// Starts the step for word `k`, and returns that row of the panel.
static Vectors loadFactors(const TileProduct &product, Int k) {
  if (product.alongside)
    product.alongside(k);
  return product.panel.loadVectors(k, product.vectorCount);
}

void BroadcastKernel::step(const TileProduct &product, ArrayRef<Matrix> rows,
                           const Sums &sums, Int k) const {
  Vectors factors = loadFactors(product, k);
  for (auto [row, strip] : llvm::zip_equal(rows, sums)) {
    Vec word = row.at(0, k).loadSplat();
    for (auto [sum, factor] : llvm::zip_equal(strip, factors))
      sum.set(product.isPanelUnsigned ? multiplyAdd(factor, word, *sum)
                                      : multiplyAdd(word, factor, *sum));
  }
}

void BroadcastKernel::stepInPairs(const TileProduct &product,
                                  ArrayRef<Matrix> rows, const Sums &sums,
                                  Int first, Int second) const {
  auto addEntries = [&](Vec lhs, Vec rhs) -> Vec {
    Builder &b = *lhs.builder;
    return {&b, add(b, reinterpret(lhs, format.getEntry()),
                    reinterpret(rhs, format.getEntry()))};
  };
  Vectors firsts = loadFactors(product, first),
          seconds = loadFactors(product, second);
  for (auto [row, strip] : llvm::zip_equal(rows, sums)) {
    Vec a0 = row.at(0, first).loadSplat(), a1 = row.at(0, second).loadSplat();
    for (auto [sum, b0, b1] : llvm::zip_equal(strip, firsts, seconds))
      sum.set(multiplyAdd(addEntries(a0, b1), addEntries(a1, b0), *sum));
  }
}

Tile BroadcastKernel::multiply(Builder &b, const TileProduct &product) const {
  auto toSum = [&](Vec words) -> Vec {
    return {&b, format.isInteger()
                    ? reinterpret(words, b.getIntegerType(format.getSum()))
                    : words.value};
  };
  SmallVector<Matrix, 0> rows;
  Sums sums(product.rows.bound);
  for (int64_t row : llvm::seq(product.rows.bound)) {
    rows.push_back(product.lhs.from(product.rows[row], 0));
    for (int64_t v : llvm::seq(product.vectorCount)) {
      Vec start = toSum(product.columnStarts.empty() ? b.splat(0.0F)
                                                     : product.columnStarts[v]);
      if (!product.rowStarts.empty())
        start.value = add(b, start.value, toSum(product.rowStarts[row]).value);
      sums[row].emplace_back(start);
    }
  }

  // A plain step beside each paired one keeps the adders and multipliers
  // equally busy.
  Int begin = product.depth.begin, end = product.depth.end;
  Int part = format.getPaired() ? getPairedWords(format, end - begin) : 0;
  if (format.getPaired())
    b.rolledLoop(begin, begin + part, 1, [&](Int k) {
      stepInPairs(product, rows, sums, k, k + part);
      step(product, rows, sums, k + 2 * part);
    });
  b.loop(begin + 3 * part, end, 1,
         [&](Int k) { step(product, rows, sums, k); });

  Tile tile(product.vectorCount);
  for (const Variables &row : sums)
    for (auto [strip, sum] : llvm::zip_equal(tile, row))
      strip.push_back(finish(*sum));
  return tile;
}

Vectors BroadcastKernel::findPairStarts(Builder &b, const Matrix &panel,
                                        Int words, int64_t vectorCount) const {
  Variables sums = createVariables(vectorCount, b.splatI32(0));
  Int part = getPairedWords(format, words);
  b.loop(0, part, 1, [&](Int k) {
    for (auto [sum, first, second] :
         llvm::zip_equal(sums, panel.loadVectors(k, vectorCount),
                         panel.loadVectors(k + part, vectorCount)))
      sum.set(multiplyAdd(first, second, *sum));
  });
  return llvm::map_to_vector<8>(sums, [&](const Variable &sum) {
    return fromBits(apply<arith::SubIOp>(b.splatI32(0), *sum));
  });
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
