//===- ConstantMath.cpp - Arithmetic at compile time ----------------------===//
//
// The graph has no ops for integer division, for rounding, or for arithmetic on
// run-time sizes. Exporters use them all to compute shapes and tables.
//
//===----------------------------------------------------------------------===//

#include "ConstantMath.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Applies `function` to the first one or two inputs, which are constants.
static void fold(Node &n, function_ref<double(double, double)> function,
                 bool givesBooleans = false) {
  // The graph knows how shapes broadcast.
  auto join = [&](ValueRange pair) {
    return n.b.elementwise(pair, [](ValueRange x) { return x[0]; });
  };
  SmallVector<Value, 2> inputs{n[0], n[n.has(1)]};
  Value whole = join(inputs);
  if (!whole)
    return;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    input = n.b.dropRunTimeAxes(input);
    if (!n.b.isConstant(input))
      return n.failNotFixed("input " + Twine(index));
  }
  ArrayRef<int64_t> shape = cast<ShapedType>(join(inputs).getType()).getShape();
  const Tensor *lhs = n.b.evaluate(inputs[0]), *rhs = n.b.evaluate(inputs[1]);
  if (!n.canFold(shape, Budget::kObjectSteps / 2))
    return;

  Tensor result = lhs->broadcast(shape), others = rhs->broadcast(shape);
  std::ranges::transform(result.values, others.values, result.values.begin(),
                         function);
  n.give({n.b.broadcast(n.b.constant(std::move(result), givesBooleans),
                        getShape(whole)),
          n.getItem(0).isInteger && !givesBooleans});
}

void importer::foldNumbers(Node &n,
                           function_ref<double(double, double)> function) {
  n.getAllNumbers();
  bool isInteger = n.getItem(0).isInteger;
  fold(n, [&](double x, double y) {
    double result = function(x, y);
    if (isInteger && !std::isfinite(result))
      n.fail("an integer is divided by zero, or overflows");
    return isInteger ? std::trunc(result) : result;
  });
}

double importer::getRemainder(double x, double y, bool followsDividend) {
  double rest = std::fmod(x, y);
  if (followsDividend)
    return rest;
  return rest == 0               ? std::copysign(0, y)
         : (rest < 0) == (y < 0) ? rest
                                 : rest + y;
}

/// Returns `lhs op rhs` if that is one extent for all run-time sizes.
static std::optional<Extent> combineSizes(StringRef op, const Extent &lhs,
                                          const Extent &rhs) {
  if (int64_t x = lhs.getFactor(), y = rhs.getFactor();
      (op == "Div" || op == "Mod") && lhs.isConstant() && rhs.isConstant() &&
      x >= 0 && y > 0)
    return op == "Div" ? x / y : x % y;
  ExtentSum sum(lhs);
  sum += op == "Add" ? rhs : rhs * -1;
  ExtentSum excess = sum, shortfall(rhs);
  excess -= 1;
  (shortfall -= lhs) -= 1;
  bool isGreater = excess.isNonNegative(), isLess = shortfall.isNonNegative();

  if (op == "Mul")
    return lhs * rhs;
  if (op == "Div")
    return lhs.divide(rhs);
  if (op == "Mod")
    return lhs.divide(rhs) ? std::optional<Extent>(0) : std::nullopt;
  if (op == "Add" || op == "Sub") {
    if (sum.getTerms().size() > 1)
      return std::nullopt;
    return sum.isZero() ? 0 : sum.getTerms().front();
  }
  if (!isGreater && !isLess && !sum.isZero())
    return std::nullopt;
  if (op == "Max" || op == "Min")
    return isGreater == (op == "Max") ? lhs : rhs;
  return (op.contains("Equal") && sum.isZero()) ||
         (op.starts_with("Greater") && isGreater) ||
         (op.starts_with("Less") && isLess);
}

Handler importer::withSizes(Handler handler, bool givesBooleans) {
  return [handler = std::move(handler), givesBooleans](Node &n) {
    if (n.size() != 2 || !n[0] || !n[1] ||
        !(n.b.hasSymbols(n[0]) || n.b.hasSymbols(n[1])))
      return handler(n);
    fold(
        n,
        [&](double x, double y) {
          StringRef op = n.proto.op_type();
          Extent lhs = n.b.toExtent(x), rhs = n.b.toExtent(y);
          std::optional<Extent> result = combineSizes(op, lhs, rhs);
          if (!result && !n.hasFailed())
            n.failNotFixed("the result for " + lhs.str() + " and " + rhs.str());
          return n.toElement(result.value_or(0));
        },
        givesBooleans);
  };
}

static auto constantOnly(double (*function)(double)) {
  return [function](Node &n) {
    foldNumbers(n, [&](double x, double) { return function(x); });
  };
}

void importer::addConstantMathOps(Handlers &ops) {
  ops["Sin"] = constantOnly([](double x) { return std::sin(x); });
  ops["Cos"] = constantOnly([](double x) { return std::cos(x); });
  // Like casts, these see the f32 value that the model would have.
  ops["Floor"] =
      constantOnly([](double x) -> double { return std::floor(float(x)); });
  ops["Ceil"] =
      constantOnly([](double x) -> double { return std::ceil(float(x)); });
  ops["Round"] =
      constantOnly([](double x) -> double { return std::nearbyint(float(x)); });
  ops["Mod"] = withSizes([](Node &n) {
    bool isC = n.getInt("fmod", 0);
    foldNumbers(n, [&](double x, double y) { return getRemainder(x, y, isC); });
  });
}
