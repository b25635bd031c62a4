//===- MaskedBlockTest.cpp - Skipping keys changes no result --------------===//

#include "Harness.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

namespace {
/// Attention within packed images, whose keys fill several blocks.
class MaskedBlock : public testing::TestWithParam<double> {
protected:
  static constexpr int64_t kQueries = 70, kKeys = 800, kDepth = 20;

  MaskedBlock() {
    for (int64_t query : llvm::seq(kQueries))
      for (int64_t key : llvm::seq(kKeys))
        mask.values[query * kKeys + key] =
            (query < 35 ? key < 100 : key >= 790) ? 0 : GetParam();
  }

  void check(ArrayRef<Mode> modes) {
    Model m;
    Value scores = m.matmul(m.input(queries), m.input(keys), true);
    m.check(m.matmul(m.softmax(m.add(scores, m.input(mask))), m.input(values)),
            modes);
  }

  Random random{1};
  Tensor queries = random.tensor({kQueries, kDepth}, 0.4),
         keys = random.tensor({kKeys, kDepth}, 0.4),
         values = random.tensor({kKeys, kDepth}), mask{{kQueries, kKeys}};
  const Mode native{"native", "", true};
};
} // namespace

TEST_P(MaskedBlock, OneKeyOrOneQueryKeepsItsBlock) {
  mask.values[3 * kKeys + 400] = mask.values[69 * kKeys + 301] = 0;
  check({native, {"native", "", true, "", "i16"}});
}

TEST_P(MaskedBlock, ALargeScoreOvercomesAFiniteMask) {
  // Each query's score for this key is then at least 4e4.
  for (int64_t query : llvm::seq(kQueries))
    queries.values[query * kDepth] = 1;
  keys.values[400 * kDepth] = 5e4;
  check(native);
}

TEST_P(MaskedBlock, MaskedNaNStillSpreads) {
  for (int64_t query : llvm::seq(kQueries))
    mask.values[query * kKeys] = 0;
  values.values[400 * kDepth + 19] = NAN;
  check(native);
  values.values[400 * kDepth + 19] = 0;
  keys.values[400 * kDepth + 19] = NAN;
  check(native);
}

INSTANTIATE_TEST_SUITE_P(Each, MaskedBlock,
                         testing::Values(-INFINITY, -FLT_MAX, -1e4));
