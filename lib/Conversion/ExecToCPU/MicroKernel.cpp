//===- MicroKernel.cpp - The register-tiled product -----------------------===//

#include "MicroKernel.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

SmallVector<Vectors, 4>
cpu::multiplyTile(Builder &b, const DotProduct &dot, const Matrix &lhs,
                  const Span &rows, const Interval &depth, const Matrix &panel,
                  int64_t vectorCount, const Vectors &starts,
                  function_ref<void(Int)> alongside) {
  SmallVector<Matrix, 0> lhsRows;
  SmallVector<SmallVector<Variable, 4>, 8> sums(rows.bound);
  for (int64_t row : llvm::seq(rows.bound)) {
    lhsRows.push_back(lhs.from(rows[row], 0));
    for (int64_t vector = 0; vector < vectorCount; ++vector) {
      Vec start = starts.empty() ? b.splat(0.0F) : starts[vector];
      sums[row].emplace_back(dot.start(start));
    }
  }

  b.loop(depth.begin, depth.end, 1, [&](Int k) {
    if (alongside)
      alongside(k);
    Vectors factors;
    for (int64_t vector : llvm::seq(vectorCount))
      factors.push_back(panel.at(k, vector * b.getLanes()).loadVector());
    for (int64_t row : llvm::seq(rows.bound)) {
      Vec element = lhsRows[row].at(0, k).loadSplat();
      for (auto [sum, factor] : llvm::zip_equal(sums[row], factors))
        sum.set(dot(element, factor, *sum));
    }
  });

  SmallVector<Vectors, 4> strips(vectorCount);
  for (ArrayRef<Variable> row : sums)
    for (auto [strip, sum] : llvm::zip_equal(strips, row))
      strip.push_back(dot.finish(*sum));
  return strips;
}

void cpu::packPanel(Builder &b, const Matrix &source, const Extent &rowCount,
                    ArrayRef<Span> columns, const Matrix &panel,
                    function_ref<Vec(Vec)> adjust) {
  b.forEachTile(b.getInterval(rowCount), exec::kRowGroup,
                [&](const Span &rows) {
                  for (int64_t vector : llvm::seq(int64_t(columns.size()))) {
                    Vectors strip = source.load(rows, columns[vector]);
                    if (adjust)
                      llvm::transform(strip, strip.begin(), adjust);
                    panel.store(rows, getPanelVector(b, vector), strip);
                  }
                });
}
