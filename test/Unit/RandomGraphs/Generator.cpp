//===- Generator.cpp - Seeded random graphs -------------------------------===//

#include "Generator.h"

#include "vitattn/Driver/Npy.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

/// No step starts from a tensor with more elements or axes.
static constexpr int64_t kMaxElements = 30'000, kMaxAxes = 6;

Generator::Generator(Random &random, bool isWide, bool allowsF16)
    : random(random), isWide(isWide), allowsF16(allowsF16),
      onlySize(!isWide && random.oneIn(4) ? random.between(2, 4) : 0),
      argumentOdds(random.pick({1, 3, 10, 1000, 1000})),
      hasManyKeys(random.oneIn(6)) {}

//===----------------------------------------------------------------------===//
// Sizes and operands
//===----------------------------------------------------------------------===//

int64_t Generator::drawSize() {
  return onlySize ? onlySize : random.pick({1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 13});
}

int64_t Generator::drawWidth() {
  if (isWide)
    return random.pick(
        {16, 17, 24, 31, 32, 33, 40, 48, 64, 67, 96, 128, 131, 260});
  return onlySize || random.flip() ? drawSize() : random.between(8, 37);
}

int64_t Generator::drawTokens() {
  return isWide ? random.pick({33, 49, 64, 65, 67, 80, 97, 128, 131, 197})
                : drawWidth();
}

int64_t Generator::drawAxis(Value x) {
  int64_t rank = llvm::size(getShape(x));
  return random.between(-rank, rank - 1);
}

Extent Generator::maybeAtRunTime(StringRef name, int64_t size) {
  return random.oneIn(3) && !m.sizes.contains(name) ? m.size(name, size) : size;
}

Shape Generator::drawBroadcastShape(Shape shape) {
  for (Extent &extent : shape)
    if (random.oneIn(4))
      extent = 1;
  if (random.flip())
    shape.erase(shape.begin(),
                shape.begin() + random.between(0, llvm::size(shape)));
  return shape;
}

int64_t Generator::count(ArrayRef<Extent> shape) const {
  return llvm::product_of(m.evaluate(shape));
}

Type Generator::drawHalfType() {
  return allowsF16 && random.flip() ? m.getF16Type() : m.getBF16Type();
}

Value Generator::convert(Value x, Type element) {
  return m.elementwise(x, [&](ValueRange scalars) -> Value {
    if (scalars[0].getType().isInteger())
      return arith::SIToFPOp::create(m, element, scalars[0]);
    if (element.isF32())
      return arith::ExtFOp::create(m, element, scalars[0]);
    return arith::TruncFOp::create(m, element, scalars[0]);
  });
}

Value Generator::createInput(ArrayRef<Extent> shape, double deviation) {
  Tensor values = random.tensor(m.evaluate(shape), deviation);
  if (random.oneIn(24)) { // Raw data, which the model brings into range.
    float factor = random.pick({0x1p-20F, 0x1p-8F, 0x1p20F});
    llvm::for_each(values.values, [&](double &value) { value /= factor; });
    return m.scale(m.input(values, shape), factor);
  }
  if (!random.oneIn(16))
    return m.input(values, shape);
  Type element = deviation == 1 && random.oneIn(4)
                     ? m.getIntegerType(random.pick({32, 64}))
                     : drawHalfType();
  for (double &value : values.values)
    value = element.isInteger() ? std::round(value) : roundTo(element, value);
  return convert(m.input(values, shape, element), m.getF32Type());
}

Value Generator::define(const Tensor &values, ArrayRef<Extent> shape,
                        Type element) {
  if (!getElementCount(shape).isConstant() || random.oneIn(argumentOdds))
    return m.input(values, shape, element);
  if (element.isF32())
    return m.weight(values);
  return arith::ConstantOp::create(
      m, DenseElementsAttr::get(getTensorType(shape, element),
                                llvm::to_vector_of<bool>(values.values)));
}

Value Generator::createOperand(ArrayRef<Extent> shape, double deviation) {
  Tensor values = random.tensor(m.evaluate(shape), deviation);
  if (random.oneIn(25))
    llvm::fill(values.values, random.pick({0.0, values.values.front()}));
  return define(values, shape, m.getF32Type());
}

Value Generator::createWeight(const Extent &rows, const Extent &columns) {
  double deviation = 1 / std::sqrt(count(rows));
  int64_t form = random.between(0, 15);
  if (form == 0)
    return m.transpose(createOperand({columns, rows}, deviation), {1, 0});
  if (form == 1)
    return m.scale(createOperand({rows, columns}, deviation), -0.75F);
  if (form == 2 && columns.isConstant())
    return m.slice(createOperand({rows, columns * 2}, deviation), 1, 1,
                   columns.getFactor(), /*step=*/2);
  // Tied weights.
  if (form < 6)
    for (Operation &op : m.getFunction().front())
      if (auto linear = dyn_cast<LinearOp>(op);
          linear && getShape(linear.getWeight()) == Shape{rows, columns})
        return linear.getWeight();
  return createOperand({rows, columns}, deviation);
}

/// Returns a tensor that broadcasts to the shape of `x`.
Value Generator::createPartner(Value x) {
  if (random.flip())
    for (Value earlier : shared)
      if (earlier.getType() == x.getType())
        return earlier;
  Shape shape = drawBroadcastShape(getShape(x));
  if (shape.size() < 2 || !random.oneIn(4))
    return createOperand(shape);
  SmallVector<int64_t> order = random.permutation(llvm::size(shape));
  Shape stored(shape.size());
  for (auto [extent, axis] : llvm::zip_equal(shape, order))
    stored[axis] = extent;
  return m.transpose(createOperand(stored), order);
}

Value Generator::share(Value x) {
  shared.push_back(x);
  return x;
}

Value Generator::pickShared() {
  return shared[random.between(0, llvm::size(shared) - 1)];
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

/// Joins some neighbouring axes, and then cuts the result somewhere else.
Value Generator::reshape(Value x) {
  Shape shape = getShape(x);
  int64_t axis = random.between(0, llvm::size(shape) - 1);
  while (axis + 1 < llvm::size(shape) && random.flip()) {
    shape[axis] = shape[axis] * shape[axis + 1];
    shape.erase(&shape[axis + 1]);
  }
  if (random.flip()) {
    int64_t size = shape[axis].getFactor();
    int64_t part = std::gcd(size, random.pick<int64_t>({2, 3, 4, 5, 6, 8}));
    shape[axis] = shape[axis].withFactor(size / part);
    shape.insert(shape.begin() + axis + random.between(0, 1), part);
  }
  return m.reshape(x, shape);
}

SmallVector<Value> Generator::split(Value x, int64_t axis,
                                    ArrayRef<int64_t> parts) {
  Shape shape = getShape(x);
  auto types = llvm::map_to_vector(parts, [&](int64_t part) -> Type {
    shape[normalizeAxis(axis, x)] = part;
    return getTensorType(shape, m.getF32Type());
  });
  return llvm::to_vector_of<Value>(
      SplitOp::create(m, types, x, axis).getParts());
}

Value Generator::rearrange(Value x) {
  Shape shape = getShape(x);
  int64_t axis = drawAxis(x);
  Extent &extent = shape[normalizeAxis(axis, x)];
  int64_t size = extent.getFactor(), start = random.between(0, size - 1);
  switch (random.between(0, 10)) {
  case 0:
    return m.slice(x, axis, start, 1);
  case 1: {
    int64_t step = random.between(1, 3), most = (size - start - 1) / step + 1;
    return m.slice(x, axis, start, random.between((most + 1) / 2, most), step);
  }
  case 2: {
    if (!extent.isConstant() || start == 0)
      return x;
    SmallVector<Value> parts = split(x, axis, {start, size - start});
    llvm::append_range(shared, parts);
    // The first is a roll.
    return random.flip() ? m.concat({parts[1], parts[0]}, axis)
                         : parts[random.between(0, 1)];
  }
  case 3: {
    if (!extent.isConstant())
      return x;
    extent = random.between(1, 3);
    Value other = random.oneIn(3) ? x : createOperand(shape);
    return random.flip() ? m.concat({other, x}, axis)
                         : m.concat({x, other, other}, axis);
  }
  case 4: {
    auto *added = shape.insert(&extent, 1);
    x = m.reshape(x, shape);
    *added = random.between(2, 3);
    return m.broadcast(x, shape);
  }
  case 5:
  case 6:
  case 7:
    return reshape(x);
  default:
    return m.transpose(x, random.permutation(llvm::size(shape)));
  }
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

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

//===----------------------------------------------------------------------===//
// Graphs
//===----------------------------------------------------------------------===//

Value Generator::step(Value x) {
  Shape shape = getShape(x);
  if (shape.empty())
    return m.reshape(x, {1});
  if (count(shape) > kMaxElements || llvm::size(shape) > kMaxAxes)
    return x;
  if (random.oneIn(25) && shape.size() >= 2 && count(shape) < 2000 &&
      count(shape.end()[-2]) < 100) {
    Extent batch = getElementCount(ArrayRef(shape).drop_back(2));
    if (count(batch) < 10)
      return attend(m.reshape(x, {batch, shape.end()[-2], shape.back()}));
  }
  return random.flip() ? rearrange(x) : compute(x);
}

Example Generator::generate() {
  bool isEncoder = random.oneIn(2);
  Shape shape;
  for (int64_t axes = isEncoder || isWide ? 1 : random.between(0, 2); axes > 0;
       --axes)
    shape.push_back(maybeAtRunTime("batch", isWide ? random.between(1, 2)
                                                   : std::min(drawSize(), 5L)));
  if (isEncoder || !random.oneIn(8))
    shape.push_back(maybeAtRunTime("tokens", drawTokens()));
  int64_t width = drawWidth();
  shape.push_back(random.oneIn(5) ? maybeAtRunTime("width", width) : width);

  Value x = share(random.oneIn(16) ? createOperand(shape) : createInput(shape));
  if (isEncoder)
    x = share(encode(x));
  for (int64_t steps = isEncoder ? random.between(0, 2) : random.between(2, 10);
       steps > 0; --steps) {
    if (random.oneIn(8)) {
      results.push_back(x);
      x = pickShared();
    }
    x = share(step(x));
  }
  results.push_back(random.oneIn(12) ? convert(x, drawHalfType()) : x);
  while (random.oneIn(3))
    results.push_back(pickShared());
  m.setResults(results);
  return m.clone();
}
