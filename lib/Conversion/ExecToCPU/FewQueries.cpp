//===- FewQueries.cpp - Attention's products for a query or two -----------===//

#include "FewQueries.h"

#include "VectorMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

Vec FewQueries::gather(function_ref<Vec(int64_t)> getValue) const {
  Vec result = getValue(0);
  for (int64_t query = 1; query < count; ++query)
    result = select(getLaneMask(b, query), result, getValue(query));
  return result;
}

Vectors FewQueries::multiplyKeys(const Matrix &keys, const Span &rows,
                                 const Matrix &queries, Int firstQuery,
                                 const Interval &depth, float scale) const {
  SmallVector<Variables, 4> sums;
  for (int64_t query : llvm::seq(count)) {
    sums.push_back(createVariables(rows.bound, b.splat(0.0F)));
    b.forEachTile(depth, b.getLanes(), [&](const Span &part) {
      Vec factor =
          queries.load({firstQuery + query}, part).front() * b.splat(scale);
      for (auto [sum, key] :
           llvm::zip_equal(sums.back(), keys.load(rows, part)))
        sum.set(
            select(getLaneMask(b, part.size), fma(key, factor, *sum), *sum));
    });
  }
  return llvm::map_to_vector<8>(llvm::seq(rows.bound), [&](int64_t row) {
    return gather([&](int64_t query) {
      return reduceLanes(*sums[query][row], std::plus());
    });
  });
}

void FewQueries::multiplyValues(const Matrix &values, const Interval &block,
                                const Matrix &weights, const Interval &columns,
                                function_ref<void(Vec, Int)> take) const {
  // Enough sums to hide the latency of a multiply-add.
  int64_t width = 8 * b.getLanes();
  Matrix results(b.allocate(b.getF32Type(), count * width), width);
  b.forEachColumnTile(columns, width, [&](ArrayRef<Span> vectors) {
    b.loop(0, count, 1, [&](Int query) {
      Variables sums = createVariables(llvm::size(vectors), b.splat(0.0F));
      b.loop(block.begin, block.end, 1, [&](Int key) {
        Vec weight = weights.at(key, query).loadSplat();
        for (auto [sum, vector] : llvm::zip_equal(sums, vectors))
          sum.set(fma(values.load({key}, vector).front(), weight, *sum));
      });
      results.storeVectors(query, llvm::map_to_vector<8>(
                                      sums, std::mem_fn(&Variable::operator*)));
    });
    Int first = vectors.front().begin;
    b.loop(first, vectors.back().begin + vectors.back().size, 1,
           [&](Int column) {
             take(gather([&](int64_t query) {
                    return results.at(query, column - first).loadSplat();
                  }),
                  column);
           });
  });
}
