//===- ElementwiseOps.cpp - Arithmetic, activations, logic and casts ------===//

#include "Importer.h"
#include "Scalar.h"

#include "mlir/IR/TypeUtilities.h"

#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;
using enum arith::CmpFPredicate;

static bool isBoolean(Value tensor) {
  return tensor && getElementTypeOrSelf(tensor).isInteger(1);
}

static Value toFloat(FoldingBuilder &b, Value tensor) {
  if (!isBoolean(tensor))
    return tensor;
  return compute(b, tensor, [&](Scalars x) {
    return Scalar{&b, arith::UIToFPOp::create(b, b.getF32Type(), x[0].value)};
  });
}

/// Returns the first `count` inputs, which must not hold run-time sizes.
static SmallVector<Value> getOperands(Node &n, size_t count) {
  return llvm::map_to_vector(llvm::seq(count),
                             [&](size_t index) { return n.getNumbers(index); });
}

//===----------------------------------------------------------------------===//
// Functions that exist only at compile time
//===----------------------------------------------------------------------===//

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

static void foldNumbers(Node &n,
                        function_ref<double(double, double)> function) {
  getOperands(n, n.size());
  bool isInteger = n.getItem(0).isInteger;
  fold(n, [&](double x, double y) {
    double result = function(x, y);
    if (isInteger && !std::isfinite(result))
      n.fail("an integer is divided by zero, or overflows");
    return isInteger ? std::trunc(result) : result;
  });
}

/// The remainder has the sign of the dividend, or else of the divisor.
static double getRemainder(double x, double y, bool followsDividend) {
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

/// Wraps a handler of two inputs so that it also takes shapes with run-time
/// sizes in them.
static auto withSizes(std::function<void(Node &)> handler,
                      bool givesBooleans = false) {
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

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

static Scalar sigmoid(Scalar x) {
  return x.with(1) / (x.apply<arith::NegFOp>().apply<math::ExpOp>() + 1);
}

static Scalar hardSigmoid(Scalar x, double alpha, double beta) {
  return min(max(x * alpha + beta, x.with(0)), x.with(1));
}

static Scalar gelu(Node &n, Scalar x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  Scalar odd = n.getChoice("approximate", {"none", "tanh"}) == "tanh"
                   ? tanh((x * x * 0.044715 + 1) * x * (sqrt2 * inv_sqrtpi))
                   : (x * (1 / sqrt2)).apply<math::ErfOp>();
  return x * 0.5 * (odd + 1);
}

static Scalar swish(Node &n, Scalar x) {
  return x * sigmoid(x * n.getFloat("alpha", 1));
}

static void importPow(Node &n) {
  constexpr double kMaxUnrolled = 8;
  if (n[0] && n[1] && n.b.isConstant(n[0]) && n.b.isConstant(n[1]))
    return foldNumbers(n, [](double x, double y) { return std::pow(x, y); });
  std::optional<double> exponent = n.b.getSplat(n[1]);
  double size = std::abs(exponent.value_or(0));
  if (size != 0.5 &&
      (size < 1 || size > kMaxUnrolled || size != std::floor(size)))
    return n.fail(
        "the exponent must be a constant: 0.5, a whole number up to 8, "
        "or the negative of one");
  if (*exponent < 1)
    n.requireFloats("a root or a reciprocal");
  Value power = compute(n.b, n[0], [&](Scalars x) {
    Scalar result = size == 0.5 ? sqrt(x[0]) : x[0];
    for (int done = 1; done < size; ++done)
      result = result * x[0];
    return *exponent < 0 ? result.with(1) / result : result;
  });
  // The exponent's shape still counts.
  n.give(add(n.b, power, n.b.broadcast(n.b.constant(0.0), n.getShape(1))));
}

static void importDiv(Node &n) {
  if (n.getItem(0).isInteger)
    return foldNumbers(n, [](double x, double y) { return x / y; });
  std::optional<double> divisor = n.b.getSplat(n[1]);
  if (divisor && std::isnormal(float(1 / *divisor)) && n[0] &&
      !n.b.isConstant(n[0]))
    return n.give(multiply(
        n.b, n[0], n.b.broadcast(n.b.constant(1 / *divisor), n.getShape(1))));
  n.give(compute(n.b, {n[0], n[1]}, [](Scalars x) { return x[0] / x[1]; }));
}

static void importClip(Node &n) {
  Value x = getOperands(n, 1)[0];
  if (n.has(1))
    x = compute(n.b, {x, n.getNumbers(1)},
                [](Scalars s) { return max(s[0], s[1]); });
  if (n.has(2))
    x = compute(n.b, {x, n.getNumbers(2)},
                [](Scalars s) { return min(s[0], s[1]); });
  n.give(x);
}

static void importWhere(Node &n) {
  Value result = compute(n.b, {n[0], n[1], n[2]},
                         [](Scalars x) { return select(x[0], x[1], x[2]); });
  n.give({result, n.getItem(1).isInteger});
}

/// Every float is f32 inside the model, so casts between floats do nothing.
static void convert(Node &n, bool toInteger, bool toBoolean) {
  Item item = n.getItem(0);
  bool wasInteger = std::exchange(item.isInteger, toInteger);
  if (item.isEmpty() || (wasInteger && toInteger) ||
      (toBoolean && isBoolean(n[0])))
    return n.give(item);
  Value x = getOperands(n, 1)[0];
  if (toBoolean)
    return n.give(Item{compute(
        n.b, x, [](Scalars s) { return s[0].compare(UNE, s[0].with(0)); })});
  if (!toInteger || isBoolean(x))
    return n.give({toFloat(n.b, x), toInteger});
  if (const Tensor *floats = n.getConstant(0)) {
    // The model rounds to f32 first, which decides 2.9999999.
    Tensor integers = *floats;
    for (double &value : integers.values)
      value = std::trunc(float(value));
    n.giveIntegers(std::move(integers));
  }
}

/// Keeps the low 8 or 16 bits of the integer that `n` gives. Taking off each
/// higher bit in turn is exact for all that f32 holds.
static void wrap(Node &n, int bits, bool isSigned) {
  constexpr int kExactBits = 24;
  Value &whole = n.outputs.front().value;
  double half = isSigned ? 1 << (bits - 1) : 0, period = 1 << bits;
  if (const Tensor *known = n.b.evaluate(whole)) {
    Tensor low = *known;
    for (double &value : low.values)
      value = getRemainder(value + half, period, false) - half;
    whole = n.b.constant(std::move(low));
    return;
  }
  whole = compute(n.b, whole, [&](Scalars s) {
    Scalar x = s[0];
    x = select(x.compare(OLT, x.with(-half)), x + (1 << kExactBits), x);
    for (int bit = kExactBits; bit >= bits; --bit)
      x = select(x.compare(OGE, x.with((1 << bit) - half)), x + -(1 << bit), x);
    return x;
  });
}

static void importCast(Node &n) {
  auto to = int32_t(n.getInt("to", 0));
  unsigned bytes = getByteCount(to);
  if (bytes == 0)
    return n.fail("casts to " + getTypeName(to) + " are not supported");
  convert(n, isIntegerType(to), to == onnx::TensorProto::BOOL);
  if (isIntegerType(to) && bytes <= 2 && n.getItem(0).isInteger &&
      !n.getItem(0).isEmpty() && n.getNumbers(0) && !n.hasFailed())
    wrap(n, 8 * int(bytes), !getTypeName(to).starts_with("U"));
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

template <typename Formula>
static auto unary(Formula formula) {
  return [formula](Node &n) {
    n.give(compute(n.b, getOperands(n, 1),
                   [&](Scalars x) { return formula(n, x[0]); }));
  };
}

template <typename ScalarOp>
static auto unary() {
  return unary([](Node &, Scalar x) { return x.apply<ScalarOp>(); });
}

/// For ops of two or more inputs, which combine from left to right.
template <typename Combine>
static auto chain(Combine combine) {
  return [combine](Node &n) {
    Value result = n[0];
    for (auto [index, next] : llvm::enumerate(getOperands(n, n.size())))
      if (!n.b.budget.isSpent())
        result = index == 0 ? next : combine(n.b, result, next);
    n.give(result);
  };
}

template <typename ScalarOp>
static auto chain() {
  return chain([](FoldingBuilder &b, Value lhs, Value rhs) {
    return compute(b, {lhs, rhs},
                   [](Scalars x) { return x[0].apply<ScalarOp>(x[1]); });
  });
}

static auto comparison(arith::CmpFPredicate predicate) {
  auto compare = [predicate](Node &n) {
    n.give(Item{
        compute(n.b, {toFloat(n.b, n[0]), toFloat(n.b, n[1])},
                [&](Scalars x) { return x[0].compare(predicate, x[1]); })});
  };
  return withSizes(compare, /*givesBooleans=*/true);
}

template <typename Formula>
static auto gated(Formula activation) {
  return [activation](Node &n) {
    n.give(compute(n.b, {n[0], n[1]},
                   [&](Scalars x) { return activation(n, x[0]) * x[1]; }));
  };
}

static auto constantOnly(double (*function)(double)) {
  return [function](Node &n) {
    foldNumbers(n, [&](double x, double) { return function(x); });
  };
}

void importer::addElementwiseOps(Handlers &ops) {
  ops["Add"] = withSizes(chain(add));
  ops["Sum"] = chain(add);
  ops["Sub"] = withSizes(chain<arith::SubFOp>());
  ops["Mul"] = withSizes(chain(multiply));
  ops["Div"] = withSizes(importDiv);
  ops["Max"] = withSizes(chain<arith::MaximumFOp>());
  ops["Min"] = withSizes(chain<arith::MinimumFOp>());
  ops["Pow"] = importPow;
  ops["Clip"] = importClip;
  ops["Neg"] = unary<arith::NegFOp>();
  ops["Abs"] = unary<math::AbsFOp>();
  ops["Sqrt"] = unary<math::SqrtOp>();
  ops["Exp"] = unary<math::ExpOp>();
  ops["Log"] = unary<math::LogOp>();
  ops["Erf"] = unary([](Node &n, Scalar x) {
    n.requireFloats("the error function");
    return x.apply<math::ErfOp>();
  });
  ops["Tanh"] = unary<math::TanhOp>();
  ops["Reciprocal"] = unary([](Node &, Scalar x) { return x.with(1) / x; });

  ops["Gelu"] = unary(gelu);
  ops["GeGLU"] = gated(gelu);
  ops["Swish"] = unary(swish);
  ops["SwiGLU"] = gated(swish);
  ops["Sigmoid"] = unary([](Node &, Scalar x) { return sigmoid(x); });
  ops["Relu"] = unary([](Node &, Scalar x) { return max(x, x.with(0)); });
  ops["LeakyRelu"] = unary([](Node &n, Scalar x) {
    return select(x.compare(OLT, x.with(0)), x * n.getFloat("alpha", 0.01F), x);
  });
  ops["Elu"] = unary([](Node &n, Scalar x) {
    return select(x.compare(OLT, x.with(0)),
                  (x.apply<math::ExpOp>() + -1) * n.getFloat("alpha", 1), x);
  });
  ops["HardSigmoid"] = unary([](Node &n, Scalar x) {
    return hardSigmoid(x, n.getFloat("alpha", 0.2F), n.getFloat("beta", 0.5F));
  });
  ops["HardSwish"] =
      unary([](Node &, Scalar x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); });
  ops["Softplus"] = unary([](Node &, Scalar x) {
    Scalar decay =
        x.apply<math::AbsFOp>().apply<arith::NegFOp>().apply<math::ExpOp>();
    return max(x, x.with(0)) + (decay + 1).apply<math::LogOp>();
  });
  ops["Sign"] = unary([](Node &, Scalar x) {
    return select(x.compare(OGT, x.with(0)), x.with(1),
                  select(x.compare(OLT, x.with(0)), x.with(-1), x));
  });

  ops["Equal"] = comparison(OEQ);
  ops["Less"] = comparison(OLT);
  ops["LessOrEqual"] = comparison(OLE);
  ops["Greater"] = comparison(OGT);
  ops["GreaterOrEqual"] = comparison(OGE);
  ops["IsNaN"] = unary([](Node &, Scalar x) { return x.compare(UNO, x); });
  ops["And"] = chain<arith::AndIOp>();
  ops["Or"] = chain<arith::OrIOp>();
  ops["Xor"] = chain<arith::XOrIOp>();
  ops["Not"] = unary([](Node &n, Scalar x) {
    return x.apply<arith::XOrIOp>(
        Scalar{&n.b, arith::ConstantOp::create(n.b, n.b.getBoolAttr(true))});
  });
  ops["Where"] = importWhere;
  ops["Cast"] = importCast;
  ops["CastLike"] = [](Node &n) {
    convert(n, n.getItem(1).isInteger, isBoolean(n.getItem(1).value));
  };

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
