//===- Arithmetic.cpp - Random steps that compute -------------------------===//

#include "Generator.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

Value Generator::scale(Value x, float factor) {
  if (!random.oneIn(4))
    return m.scale(x, factor);
  return random.flip() ? m.map<arith::MulFOp>(x, m.constant({}, factor))
                       : m.map<arith::DivFOp>(x, m.constant({}, 1 / factor));
}

Value Generator::project(Value x, const Extent &columns) {
  Shape shape = getShape(x);
  Value weight = createWeight(shape.back(), columns);
  if (shape.size() >= 2 && random.oneIn(8))
    return m.matmul(x, weight);
  return random.oneIn(3) ? m.linear(x, weight)
                         : m.linear(x, weight, createOperand(columns, 0.5));
}

Value Generator::multiply(Value x) {
  Shape shape = getShape(x);
  if (shape.size() < 2)
    return project(x, drawWidth());
  float deviation = 1 / std::sqrt(float(count(shape.back())));
  if (random.oneIn(4) && count(shape.end()[-2]) < 4 * count(shape.back()))
    return m.scale(m.matmul(x, x, /*transposeRhs=*/true), deviation / 2);
  Shape other = drawBroadcastShape(Shape(ArrayRef(shape).drop_back(2)));
  if (random.oneIn(6)) { // A new axis, along which `x` is broadcast.
    other.insert(other.begin(), shape.size() - other.size() - 1, 1);
    other.front() = 2;
  }
  other.append({drawWidth(), shape.back()});
  if (random.oneIn(3))
    return m.matmul(createOperand(other, deviation), x, /*transposeRhs=*/true);
  bool transposeRhs = random.flip();
  if (!transposeRhs)
    std::swap(other.back(), other.end()[-2]);
  return m.matmul(x, createOperand(other, deviation), transposeRhs);
}

Value Generator::activate(Value x) {
  auto addOne = [&](Value y) { return m.add(y, m.constant({}, 1)); };
  switch (random.between(0, 9)) {
  case 0:
    return m.map<math::TanhOp>(x);
  case 1:
  case 2: // GELU.
    return m.map<arith::MulFOp>(
        x, addOne(share(m.map<math::ErfOp>(m.scale(x, 0.7F)))));
  case 3:
    return m.map<arith::MaximumFOp>(x, m.constant({}, 0));
  case 4:
    return m.map<math::ExpOp>(m.map<arith::NegFOp>(m.map<math::AbsFOp>(x)));
  case 5:
    return m.map<math::LogOp>(addOne(m.map<math::AbsFOp>(x)));
  case 6:
    return m.map<arith::DivFOp>(
        x, m.map<math::SqrtOp>(addOne(m.map<arith::MulFOp>(x, x))));
  case 7: // A leaky ReLU, in one region.
    return m.elementwise(x, [&](ValueRange scalars) {
      Value slope = arith::ConstantOp::create(m, m.getF32FloatAttr(0.25F));
      Value leak = arith::MulFOp::create(m, scalars[0], slope);
      Value isLarger =
          arith::CmpFOp::create(m, arith::CmpFPredicate::OGT, scalars[0], leak);
      return arith::SelectOp::create(m, isLarger, scalars[0], leak);
    });
  case 8:
    return convert(convert(x, drawHalfType()), m.getF32Type());
  default:
    return m.zeroNaNs(x);
  }
}

Value Generator::combine(Value x) {
  Value other = createPartner(x);
  Shape shape = drawBroadcastShape(getShape(x));
  if (random.flip())
    std::swap(x, other);
  switch (random.between(0, 7)) {
  case 0:
    return m.map<arith::SubFOp>(x, other);
  case 1:
    return m.map<arith::MulFOp>(x, other);
  case 2:
    return m.map<arith::MaximumFOp>(x, other);
  case 3:
    return m.map<arith::MinimumFOp>(x, other);
  case 4: {
    Tensor condition(m.evaluate(shape));
    llvm::for_each(condition.values, [&](double &bit) { bit = random.flip(); });
    return m.map<arith::SelectOp>(define(condition, shape, m.getI1Type()), x,
                                  other);
  }
  default:
    return m.add(x, other);
  }
}

/// A gain and a shift, mostly one for each channel.
Value Generator::applyGains(Value x) {
  Shape shape = getShape(x);
  auto createChannels = [&] {
    return createOperand(random.oneIn(6) ? drawBroadcastShape(shape)
                                         : Shape{shape.back()});
  };
  if (random.oneIn(8))
    x = m.add(x, createChannels());
  if (!random.oneIn(4))
    x = share(m.map<arith::MulFOp>(x, createChannels()));
  return random.oneIn(3) ? x : share(m.add(createChannels(), x));
}

/// A layer norm as old exporters write it, with at most one flaw.
Value Generator::spellNorm(Value x) {
  int64_t flaw = random.between(0, 15);
  auto average = [&](Value y, int64_t firstFlaw) {
    return share(
        m.reduce(y, flaw == firstFlaw ? drawAxis(y) : -1,
                 flaw == firstFlaw + 1 ? Reduction::Sum : Reduction::Mean));
  };
  Value centred = x;
  if (!random.oneIn(4)) {
    Value mean = average(flaw == 4 ? m.map<math::TanhOp>(x) : x, 0);
    centred = share(flaw == 5 ? m.map<arith::SubFOp>(mean, x)
                              : m.map<arith::SubFOp>(x, mean));
  }
  Value spread = flaw == 6 ? x : centred;
  Value variance = average(m.map<arith::MulFOp>(spread, spread), 2);
  Shape shape = flaw == 7 ? Shape{getShape(x).back()} : Shape{};
  Tensor epsilon = random.tensor(m.evaluate(shape), 0.05);
  llvm::for_each(epsilon.values, [](double &e) { e = float(e + 0.1); });
  Value root = m.map<math::SqrtOp>(
      m.add(variance, define(epsilon, shape, m.getF32Type())));
  return m.map<arith::DivFOp>(flaw == 8 ? x : centred, share(root));
}

Value Generator::normalize(Value x) {
  float epsilon = random.pick({0.1F, 1e-3F, 1e-5F});
  x = share(random.oneIn(3) ? spellNorm(x)
                            : m.layerNorm(x, epsilon, random.oneIn(3)));
  return random.oneIn(4) ? x : applyGains(x);
}

Value Generator::compute(Value x) {
  int64_t axis = drawAxis(x);
  switch (random.between(0, 11)) {
  case 0:
    x = share(random.flip() ? normalize(x) : project(x, drawWidth()));
    [[fallthrough]];
  case 1:
    return project(x, drawWidth());
  case 2:
    return multiply(x);
  case 3:
    return m.softmax(x, axis);
  case 4:
    return scale(x, random.pick({0.75F, -1.5F, 1.0F}));
  case 5:
    return normalize(x);
  case 6:
    return m.reduce(
        x, axis,
        random.pick({Reduction::Sum, Reduction::Mean, Reduction::Max}));
  case 7:
    return applyGains(x);
  case 8:
  case 9:
    return activate(x);
  default:
    return combine(x);
  }
}
