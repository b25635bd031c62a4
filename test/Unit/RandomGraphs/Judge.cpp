//===- Judge.cpp - Tells faults from rounding -----------------------------===//

#include "Judge.h"

#include "vitattn/Reference/Interpreter.h"

#include "mlir/IR/TypeUtilities.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

/// The deviation of an op's relative error in f32: a few roundings, or the 21
/// bits that a GPU's products keep.
static constexpr double kF32Error = 0x1p-22;
/// The same for the shorter polynomial that quantized attention takes for exp.
static constexpr double kRoughExpError = 0x1p-14;
/// Softmax drops weights below this, and integer formats coarsen such blocks.
static constexpr double kLeastAccurate = 0x1p-100;
/// An element may be off by this many times the sum of its own spread and its
/// tensor's. The latter steadies an estimate from few runs.
static constexpr double kSpreads = 6;
/// Most examples are settled by the first few runs.
static constexpr int kRuns[] = {2, 30};

static double getRootMeanSquare(ArrayRef<double> values) {
  double sum = 0;
  for (double value : values)
    sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / double(values.size()));
}

namespace {
/// Evaluates ops with random errors like those of compiled code.
class NoisyEvaluator {
public:
  explicit NoisyEvaluator(StringRef precision)
      : factorSpacing(StringSwitch<double>(precision)
                          .Case("i16", 0x1p-11)
                          .Case("f16", 0x1p-10)
                          .Case("bf16", 0x1p-7)
                          .Case("i8", 0x1p-5)
                          .Case("i7", 0x1p-4)
                          .Default(0)),
        leastSpacing(precision == "f16" ? 0x1p-24 : kLeastAccurate) {}

  Tensors operator()(Operation *op, ArrayRef<const Tensor *> operands,
                     const reference::Sizes &sizes);

private:
  void shake(Tensor &tensor, double relative, double absolute = FLT_TRUE_MIN);
  void roundFactor(Tensor &tensor);

  Random random{0};
  /// How far apart a factor's possible values are, relative to their size.
  double factorSpacing;
  double leastSpacing;
};
} // namespace

void NoisyEvaluator::shake(Tensor &tensor, double relative, double absolute) {
  for (double &value : tensor.values)
    if (std::isfinite(value))
      value += random.real() * (std::abs(value) * relative + absolute);
}

/// Rounds to a grid that is stretched at random. Unlike independent noise, that
/// gives equal values equal errors, which add up. Integer formats share a
/// scale, so the grid is no finer for small values than for typical ones.
void NoisyEvaluator::roundFactor(Tensor &tensor) {
  double stretch = 1 + random.real() / 8;
  double typical = getRootMeanSquare(tensor.values);
  for (double &value : tensor.values) {
    if (!std::isfinite(value))
      continue;
    double size = std::max(std::ldexp(1, std::ilogb(value)), typical);
    double spacing = stretch * std::max(size * factorSpacing, leastSpacing);
    value = std::round(value / spacing) * spacing;
  }
}

Tensors NoisyEvaluator::operator()(Operation *op,
                                   ArrayRef<const Tensor *> operands,
                                   const reference::Sizes &sizes) {
  if (isa<ViewOpInterface, ConcatOp, arith::ConstantOp>(op))
    return reference::evaluate(op, operands, sizes);

  auto noisy = llvm::to_vector(llvm::make_pointee_range(operands));
  for (auto [index, tensor, type] :
       llvm::enumerate(noisy, op->getOperandTypes())) {
    if (factorSpacing > 0 && index < 2 && isa<LinearOp, MatmulOp>(op))
      roundFactor(tensor);
    // A norm of exact data has no excuse in its input's size.
    if (getElementTypeOrSelf(type).isF32() &&
        !(isa<LayerNormOp>(op) && isa<BlockArgument>(op->getOperand(index))))
      shake(tensor, kF32Error);
  }
  Tensors results = reference::evaluate(
      op, llvm::to_vector_of<const Tensor *>(llvm::make_pointer_range(noisy)),
      sizes);
  if (getElementTypeOrSelf(op->getResult(0)).isF32())
    shake(results.front(), kF32Error);
  if (isa<SoftmaxOp>(op))
    shake(results.front(), factorSpacing > 0 ? kRoughExpError : 0,
          kLeastAccurate);
  // Where the graph itself rounds, any error may tip a value to its neighbour.
  op->walk([&](arith::TruncFOp round) {
    round.getType().isF16() ? shake(results.front(), 0x1p-12, 0x1p-26)
                            : shake(results.front(), 0x1p-9);
  });
  return results;
}

static double getDistance(double lhs, double rhs) {
  if (std::isfinite(lhs) && std::isfinite(rhs))
    return std::abs(lhs - rhs);
  return lhs == rhs || (std::isnan(lhs) && std::isnan(rhs)) ? 0 : INFINITY;
}

/// `squares` sums each element's squared error over the noisy runs.
static void compare(const Tensor &actual, const Tensor &expected,
                    Tensor squares, int runs, Judgement &judgement) {
  for (double &value : squares.values)
    value = std::sqrt(value / runs);
  double typical = getRootMeanSquare(squares.values);
  for (auto [got, wanted, spread] :
       llvm::zip_equal(actual.values, expected.values, squares.values))
    if (double error = getDistance(got, wanted); error > 0)
      judgement.excess =
          std::max(judgement.excess, error / (kSpreads * (spread + typical)));
  if (double size = getRootMeanSquare(expected.values); size > 0)
    judgement.looseness =
        std::max(judgement.looseness, 2 * kSpreads * typical / size);
}

Judgement test::judge(const Example &example, StringRef precision,
                      ArrayRef<Tensor> actual) {
  Tensors expected = example.interpret(*example.module);

  NoisyEvaluator evaluator(precision);
  auto squares = llvm::map_to_vector(
      expected, [](const Tensor &result) { return Tensor(result.shape); });
  Judgement judgement;
  for (int done = 0; int runs : kRuns) {
    for (; done < runs; ++done)
      for (auto [sums, noisy, exact] : llvm::zip_equal(
               squares,
               reference::interpret(example.getFunction(), example.inputs,
                                    example.sizes, evaluator),
               expected))
        for (auto [sum, got, wanted] :
             llvm::zip_equal(sums.values, noisy.values, exact.values))
          sum += std::pow(getDistance(got, wanted), 2);
    judgement = {};
    for (auto [got, wanted, sums] : llvm::zip_equal(actual, expected, squares))
      compare(got, wanted, sums, runs, judgement);
    if (judgement.excess <= 0.5)
      break;
  }
  return judgement;
}
