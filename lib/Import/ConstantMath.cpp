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

/// Gives what `compute` makes of the first one or two inputs, which must be
/// constants. It receives them broadcast to one shape.
static void fold(Node &n, bool givesBooleans,
                 function_ref<Value(Value, Value, ArrayRef<int64_t>)> compute) {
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
      return n.failNotFixed("input " + Twine(index), input);
  }
  Value common = join(inputs);
  ArrayRef<int64_t> shape = cast<ShapedType>(common.getType()).getShape();
  if (!n.canFold(shape, Budget::kObjectSteps / 2))
    return;
  Value lhs = n.b.broadcast(inputs[0], getShape(common)),
        rhs = n.b.broadcast(inputs[1], getShape(common));
  n.give({n.b.broadcast(compute(lhs, rhs, shape), getShape(whole)),
          n.getItem(0).isInteger && !givesBooleans});
}

void importer::foldNumbers(Node &n,
                           function_ref<double(double, double)> function) {
  n.getAllNumbers();
  auto apply = [&, isInteger = n.getItem(0).isInteger](double x, double y) {
    double result = function(x, y);
    if (isInteger && !std::isfinite(result))
      n.fail("an integer is divided by zero, or overflows");
    return isInteger ? std::trunc(result) : result;
  };
  fold(n, /*givesBooleans=*/false,
       [&](Value lhs, Value rhs, ArrayRef<int64_t> shape) -> Value {
         const Tensor *x = n.b.evaluate(lhs), *y = n.b.evaluate(rhs);
         if (!x || !y)
           return nullptr;
         Tensor result(shape);
         std::ranges::transform(x->values, y->values, result.values.begin(),
                                apply);
         return n.b.constant(std::move(result));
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

/// The same for each pair of elements. Fails the node if it returns nothing.
static std::optional<Shape> combineSizes(Node &n, Value lhs, Value rhs) {
  std::optional<Shape> results = n.b.evaluateExtents(lhs),
                       others = n.b.evaluateExtents(rhs);
  if (!results || !others) {
    n.getAllNumbers();
    return std::nullopt;
  }
  for (auto [x, y] : llvm::zip_equal(*results, *others)) {
    std::optional<Extent> result = combineSizes(n.proto.op_type(), x, y);
    if (!result) {
      n.failNotFixed("the result for " + x.str() + " and " + y.str(), {x, y});
      return std::nullopt;
    }
    x = *result;
  }
  return results;
}

Handler importer::withSizes(Handler handler, bool givesBooleans) {
  return [handler = std::move(handler), givesBooleans](Node &n) {
    if (n.size() != 2 || !n[0] || !n[1] ||
        !(n.b.holdsSizes(n[0]) || n.b.holdsSizes(n[1])))
      return handler(n);
    // Beside run-time data, only the size is an obstacle.
    if (!n.b.isConstant(n.b.dropRunTimeAxes(n[0])) ||
        !n.b.isConstant(n.b.dropRunTimeAxes(n[1]))) {
      n.getAllNumbers();
      return;
    }
    fold(n, givesBooleans,
         [&](Value lhs, Value rhs, ArrayRef<int64_t> shape) -> Value {
           std::optional<Shape> elements = combineSizes(n, lhs, rhs);
           if (!elements || !givesBooleans)
             return elements ? n.createIntegers(shape, *elements) : nullptr;
           Tensor truths(shape);
           llvm::transform(*elements, truths.values.begin(),
                           std::mem_fn(&Extent::getFactor));
           return n.b.constant(std::move(truths), /*isBoolean=*/true);
         });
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
