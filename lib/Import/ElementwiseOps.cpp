//===- ElementwiseOps.cpp - Arithmetic, activations and logic -------------===//

#include "ConstantMath.h"
#include "Scalar.h"

#include <numbers>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;
using enum arith::CmpFPredicate;

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

static Scalar sigmoid(Scalar x) {
  return x.with(1) / (x.apply<arith::NegFOp>().apply<math::ExpOp>() + 1);
}

/// e^x - 1 for a negative x, with no cancellation near 0.
static Scalar expMinusOne(Scalar x) {
  Scalar t = tanh(x * 0.5);
  return t * 2 / (x.with(1) - t);
}

/// ln(1 + x). The quotient makes up for the rounding of the sum.
static Scalar logOfOnePlus(Scalar x) {
  Scalar sum = x + 1;
  return select(sum.compare(OEQ, x.with(1)), x,
                sum.apply<math::LogOp>() * (x / (sum + -1)));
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
  Value x = n.getNumbers(0);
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

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

template <typename Formula>
static auto unary(Formula formula) {
  return [formula](Node &n) {
    n.give(compute(n.b, n.getNumbers(0),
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
    for (auto [index, next] : llvm::enumerate(n.getAllNumbers()))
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
                  expMinusOne(x) * n.getFloat("alpha", 1), x);
  });
  ops["HardSigmoid"] = unary([](Node &n, Scalar x) {
    return hardSigmoid(x, n.getFloat("alpha", 0.2F), n.getFloat("beta", 0.5F));
  });
  ops["HardSwish"] =
      unary([](Node &, Scalar x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); });
  ops["Softplus"] = unary([](Node &, Scalar x) {
    Scalar decay =
        x.apply<math::AbsFOp>().apply<arith::NegFOp>().apply<math::ExpOp>();
    return max(x, x.with(0)) + logOfOnePlus(decay);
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
}
