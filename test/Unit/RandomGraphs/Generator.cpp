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

void Generator::roughen(Tensor &tensor, Roughness kind) {
  int64_t width = tensor.shape.empty() ? 1 : tensor.shape.back();
  Tensor channels = random.tensor({width});
  double offset = random.pick({30.0, -1e3, 1e5});
  for (size_t first = 0; first < tensor.values.size(); first += width) {
    auto row = MutableArrayRef(tensor.values).slice(first, width);
    bool isHit = random.flip();
    for (auto [value, channel] : llvm::zip_equal(row, channels.values)) {
      if (kind == Roughness::ConstantRows && isHit)
        value = row.front();
      else if (kind == Roughness::CommonOffset)
        value += offset;
      else if (kind == Roughness::Subnormals && isHit)
        value *= 0x1p-135;
      else if (kind == Roughness::UnevenChannels)
        value *= std::exp2(3 * channel - 3);
      value = float(value);
    }
  }
}

/// Such data reaches an op that is sensitive to it only if it goes there at
/// once, before any rounding.
Value Generator::createRoughInput(ArrayRef<Extent> shape) {
  using enum Roughness;
  Tensor values = random.tensor(m.evaluate(shape));
  Roughness kind =
      random.pick({ConstantRows, CommonOffset, Subnormals, UnevenChannels});
  roughen(values, kind);
  Value x = m.input(values, shape);
  if (kind == Subnormals && random.flip()) {
    Value size = m.add(m.map<math::AbsFOp>(x), m.constant({}, 0x1p-149F));
    return m.scale(m.map<math::LogOp>(size), 0.02F);
  }
  if (kind != CommonOffset && random.flip())
    return x;
  if (random.oneIn(4))
    results.push_back(m.reduce(x, drawAxis(x), Reduction::Mean));
  float epsilon = random.pick({1e-12F, 1e-6F});
  return m.layerNorm(x, epsilon, random.oneIn(4));
}

Value Generator::createInput(ArrayRef<Extent> shape, double deviation) {
  if (deviation == 1 && random.oneIn(3))
    return createRoughInput(shape);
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
  else if (random.oneIn(25))
    roughen(values, random.pick({Roughness::ConstantRows, Roughness::Subnormals,
                                 Roughness::UnevenChannels}));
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
