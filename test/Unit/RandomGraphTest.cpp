//===- RandomGraphTest.cpp - The judge and the shrinker of random graphs --===//

#include "RandomGraphs/Trial.h"

#include <csignal>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

/// A residual attention layer.
static Trial createTrial(StringRef precision) {
  Model m;
  Random random(1);
  Value x = m.input(random.tensor({67, 32}));
  auto project = [&](Value rows) {
    return m.linear(rows, m.weight(random.tensor({32, 32}, 0.18)));
  };
  Value normal = m.layerNorm(x, 1e-5F);
  Value queries = project(normal), keys = project(normal);
  Value weights = m.softmax(m.scale(m.matmul(queries, keys, true), 0.18F));
  Value y = m.add(x, project(m.matmul(weights, normal)));
  m.setResults({y, weights});
  return {m.clone(), Mode("native", "", true, "", precision), "", {}};
}

static std::function<void(func::FuncOp)> changeScales(float by) {
  return [by](func::FuncOp function) {
    for (ScaleOp op : function.getOps<ScaleOp>())
      op.setFactor(op.getFactor() * APFloat(by));
  };
}

TEST(RandomGraphs, JudgeSeesAWrongScale) {
  for (auto [precision, by] :
       {std::pair("f32", 1.0001F), {"i16", 1.01F}, {"i8", 1.5F}}) {
    Trial trial = createTrial(precision);
    EXPECT_LT(trial.run().verdict, Verdict::Wrong) << precision;
    trial.plantFault = changeScales(by);
    EXPECT_EQ(trial.run().verdict, Verdict::Wrong) << precision;
  }
}

TEST(RandomGraphs, JudgeSeesOneWrongElement) {
  Example example = createTrial("f32").example;
  Tensors right = example.interpret(*example.module);
  EXPECT_EQ(judge(example, "f32", right).excess, 0);
  for (size_t result : {0, 1}) {
    double last = right[result].values.back();
    for (double wrong : {last + 1e-4, 0.0, double(NAN), double(INFINITY)}) {
      Tensors actual = right;
      actual[result].values.back() = wrong;
      EXPECT_GT(judge(example, "f32", actual).excess, 1) << wrong;
    }
  }
}

TEST(RandomGraphs, JudgeAllowsOnlyNoiseAroundATrueZero) {
  Model m;
  Value normal = m.layerNorm(m.input(Random(1).tensor({3, 20})), 0.1F);
  m.setResults(m.reduce(normal, -1, Reduction::Sum));
  EXPECT_LE(judge(m, "f32", m.run(getModes().front())).excess, 1);
  EXPECT_GT(judge(m, "f32", makeTensor({3, 1}, 1e-4)).excess, 1);
}

TEST(RandomGraphs, JudgeAllowsErrorsThatNoOperandExplains) {
  Model norm;
  norm.setResults(
      norm.layerNorm(norm.input(makeTensor({2}, {14.212836, 14.033292})), 0));
  EXPECT_LE(judge(norm, "f32", norm.run(getModes().front())).excess, 1);

  // With zero queries, only the exponential rounds.
  Model m;
  Value keys = m.input(Random(1).tensor({64, 16}));
  Value weights =
      m.softmax(m.add(m.matmul(m.input(Tensor({64, 16})), keys, true),
                      m.input(Random(2).tensor({64}))));
  m.setResults({m.matmul(weights, keys), weights});
  EXPECT_LE(judge(m, "i16", m.run(getModesAt("i16")[0])).excess, 1);
}

TEST(RandomGraphs, JudgeAllowsNoErrorInMovingData) {
  Model m;
  m.setResults(m.transpose(m.input(makeTensor({2, 2}, 1)), {1, 0}));
  EXPECT_GT(judge(m, "i8", makeTensor({2, 2}, 1 + 0x1p-23)).excess, 1);
}

static std::vector<std::string> listOps(const Trial &trial) {
  std::vector<std::string> names;
  for (Operation &op : trial.example.getFunction().front())
    names.push_back(op.getName().stripDialect().str());
  return names;
}

TEST(RandomGraphs, ShrinkerLeavesTheWrongOp) {
  Trial trial = createTrial("f32");
  trial.plantFault = changeScales(2);
  shrink(trial, Verdict::Wrong);
  EXPECT_EQ(listOps(trial), (std::vector<std::string>{"scale", "return"}));
}

TEST(RandomGraphs, ShrinkerLeavesWhatACrashNeeds) {
  Trial trial = createTrial("f32");
  trial.plantFault = [](func::FuncOp function) {
    for (MatmulOp op : function.getOps<MatmulOp>())
      if (op.getLhs().getDefiningOp<SoftmaxOp>())
        std::raise(SIGKILL);
  };
  ASSERT_EQ(trial.run().verdict, Verdict::Crashed);
  shrink(trial, Verdict::Crashed);
  EXPECT_EQ(listOps(trial),
            (std::vector<std::string>{"softmax", "matmul", "return"}));
}
