//===- Attention.cpp - Random attention, and near misses ------------------===//

#include "Generator.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

static Value transposeMatrices(Model &m, Value x) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(llvm::size(getShape(x))));
  std::swap(order.back(), order.end()[-2]);
  return m.transpose(x, order);
}

/// Joins all but the last two axes.
static Value foldHeads(Model &m, Value x) {
  Shape shape = getShape(x);
  return m.reshape(x, {getElementCount(ArrayRef(shape).drop_back(2)),
                       shape.end()[-2], shape.back()});
}

Generator::Heads Generator::createHeads(Value x, bool areTokensFirst) {
  int64_t heads = onlySize ? onlySize : random.between(1, isWide ? 2 : 4);
  int64_t size =
      isWide ? random.pick({8, 16, 16, 17, 24, 32, 33, 64}) : drawSize();
  // Cuts the channels into `rest`, and puts the tokens before the last of them.
  auto cut = [&](Value flat, ArrayRef<Extent> rest) {
    Shape shape = getShape(flat);
    shape.pop_back();
    shape.append(rest.begin(), rest.end());
    return m.reshape(share(flat), shape);
  };
  auto toHeads = [&](Value rows) {
    return areTokensFirst ? m.transpose(rows, {1, 2, 0, 3})
                          : m.transpose(rows, {0, 2, 1, 3});
  };
  auto projectAlone = [&](Value from, int64_t count, int64_t width) {
    return toHeads(cut(project(from, count * width), {count, width}));
  };

  Heads parts;
  int64_t width = heads * size;
  switch (hasManyKeys ? 2 : random.between(0, 5)) {
  case 0:
    llvm::transform(
        split(project(x, 3 * width), -1, {width, width, width}), parts.begin(),
        [&](Value flat) { return toHeads(cut(flat, {heads, size})); });
    break;
  case 1:
    llvm::transform(split(cut(project(x, 3 * width), {heads, 3 * size}), -1,
                          {size, size, size}),
                    parts.begin(), toHeads);
    break;
  case 2: { // Cross attention, perhaps with one head of keys and values.
    Shape shape = getShape(x);
    shape[areTokensFirst ? 0 : 1] = maybeAtRunTime(
        "keys", hasManyKeys ? random.between(257, 800) : drawTokens());
    if (random.oneIn(4))
      shape[areTokensFirst ? 1 : 0] = 1;
    shape.back() = drawSize();
    Value memory = createInput(shape);
    parts[0] = projectAlone(x, heads, size);
    parts[1] = projectAlone(memory, random.oneIn(3) ? 1 : heads, size);
    int64_t valueSize = random.flip() ? size : drawWidth();
    parts[2] = projectAlone(memory, random.oneIn(3) ? 1 : heads, valueSize);
    break;
  }
  case 3: // Factors that are not projections.
    parts[0] = toHeads(cut(x, {1, getShape(x).back()}));
    for (Value &part : llvm::drop_begin(parts))
      part = random.oneIn(3) ? parts[0] : createOperand(getShape(parts[0]));
    break;
  default:
    for (Value &part : parts)
      part = projectAlone(x, heads, size);
  }

  Value &changed = parts[random.between(0, 2)];
  switch (random.between(0, 15)) {
  case 0:
    changed = normalize(changed);
    break;
  case 1:
    changed = combine(changed);
    break;
  case 2:
    parts[0] = parts[1];
    break;
  case 3:
    parts[2] = parts[1];
    break;
  case 4: // With equal sizes, any order of the axes fits.
    if (llvm::all_equal(getShape(changed)))
      changed = m.transpose(changed, random.permutation(4));
    break;
  default:
    share(changed);
  }
  return parts;
}

Value Generator::createScores(Value queries, Value keys) {
  float factor = random.pick({1.0F, 1.0F, 0.4F, -1.0F, 3.0F}) /
                 std::sqrt(float(count(getShape(queries).back())));
  int64_t scaled = random.between(0, 4);
  if (scaled <= 1)
    queries = share(scale(queries, scaled == 0 ? factor : 2 * factor));
  if (scaled == 1)
    keys = scale(keys, 0.5F);
  Value scores =
      share(random.flip() ? m.matmul(queries, keys, /*transposeRhs=*/true)
                          : m.matmul(queries, transposeMatrices(m, keys)));
  return scaled > 1 ? share(scale(scores, factor)) : scores;
}

Value Generator::changeScores(Value scores) {
  Shape shape = getShape(scores);
  switch (random.between(0, 9)) {
  case 0:
    return m.scale(m.map<math::TanhOp>(scores), 3);
  case 1:
    return scale(scores, 0.6F);
  case 2:
    return combine(scores);
  case 3:
    return m.map<arith::SubFOp>(scores, m.reduce(scores, -1, Reduction::Max));
  case 4:
    return shape.back() == shape.end()[-2] ? transposeMatrices(m, scores)
                                           : activate(scores);
  case 5: { // A bias that is added in another grouping.
    Value folded = foldHeads(m, scores);
    return m.reshape(m.add(folded, createPartner(folded)), shape);
  }
  case 6: { // Decomposed relative positions.
    Value rows = createOperand({shape.end()[-2], 1});
    return m.add(scores, m.add(rows, createOperand(shape.back())));
  }
  default:
    return m.add(scores, createOperand(drawBroadcastShape(shape)));
  }
}

/// Returns 1 for the keys that are kept.
Tensor Generator::drawMask(ArrayRef<int64_t> shape, bool mayHideRows) {
  Tensor kept(shape);
  int64_t keys = shape.back(), queries = shape.size() < 2 ? 1 : shape.end()[-2];
  int64_t pattern = random.between(0, 6);
  int64_t block = keys > 32 ? random.pick({16, 32, 49, 64}) : 2;
  int64_t keyBlock = keys > 256 && random.flip() ? keys / 2 : block, edge = 0;
  for (int64_t row : llvm::seq(llvm::size(kept.values) / keys)) {
    int64_t query = row % queries;
    if (query == 0)
      edge = random.between(0, keys - 1);
    auto isKept = [&](int64_t key) {
      switch (pattern) {
      case 0:
        return true;
      case 1:
        return random.flip();
      case 2:
        return key <= query;
      case 3:
        return key <= edge;
      case 4:
        return key >= edge;
      case 5:
        return key / keyBlock == query / block;
      default:
        return (key / keyBlock + query / block + edge) % 2 == 0;
      }
    };
    auto bits = MutableArrayRef(kept.values).slice(row * keys, keys);
    llvm::transform(llvm::seq(keys), bits.begin(), isKept);
    if (mayHideRows && random.oneIn(5))
      llvm::fill(bits, 0);
    else if (!llvm::is_contained(bits, 1))
      bits[edge] = 1;
  }
  return kept;
}

Value Generator::mask(Value scores) {
  Shape whole = getShape(scores), shape = drawBroadcastShape(whole);
  if (shape.empty())
    shape.push_back(whole.back());
  else if (!random.oneIn(8))
    shape.back() = whole.back();
  float fill =
      random.pick({-INFINITY, -INFINITY, -INFINITY, -FLT_MAX, -1e4F, -2.0F});
  Tensor kept =
      drawMask(m.evaluate(shape), std::isinf(fill) && random.oneIn(4));
  if (random.flip()) {
    Tensor bias = random.tensor(kept.shape, random.pick({0, 0, 1}));
    for (auto [value, isKept] : llvm::zip_equal(bias.values, kept.values))
      value = isKept == 0 ? fill : value + 0.0;
    return m.add(scores, define(bias, shape, m.getF32Type()));
  }
  Value filler = m.constant({}, fill);
  if (random.flip())
    return m.map<arith::SelectOp>(define(kept, shape, m.getI1Type()), scores,
                                  filler);
  llvm::for_each(kept.values, [](double &bit) { bit = 1 - bit; });
  return m.map<arith::SelectOp>(define(kept, shape, m.getI1Type()), filler,
                                scores);
}

Value Generator::changeWeights(Value weights) {
  Shape shape = getShape(weights);
  switch (random.between(0, 23)) {
  case 0:
    return m.scale(weights, 1.25F);
  case 1:
    return shape.back() == shape.end()[-2] ? transposeMatrices(m, weights)
                                           : weights;
  case 2: { // Not quite a NaN guard.
    Value filler = m.constant({}, 0.5F);
    return m.elementwise({weights, filler}, [&](ValueRange x) {
      Value isNaN =
          arith::CmpFOp::create(m, arith::CmpFPredicate::UNO, x[0], x[0]);
      return arith::SelectOp::create(m, isNaN, x[1], x[0]);
    });
  }
  case 3:
  case 4:
  case 5:
    return m.guard(weights);
  case 6:
  case 7:
  case 8:
    return m.zeroNaNs(weights);
  default:
    return weights;
  }
}

/// What a caller may ask of the weights.
Value Generator::summarize(Value weights) {
  int64_t axis = random.oneIn(4) ? drawAxis(weights) : 0;
  switch (random.between(0, 2)) {
  case 0:
    return m.reduce(weights, axis == 0 ? -3 : axis,
                    random.oneIn(6) ? Reduction::Max : Reduction::Mean);
  case 1: {
    axis = normalizeAxis(axis == 0 ? -2 : axis, weights);
    int64_t size = getShape(weights)[axis].getFactor();
    return m.slice(weights, axis, random.between(0, size - 1), 1);
  }
  default:
    return weights;
  }
}

Value Generator::attend(Value x) {
  Shape shape = getShape(x);
  bool areTokensFirst = random.oneIn(5);
  auto [queries, keys, values] = createHeads(
      areTokensFirst ? m.transpose(x, {1, 0, 2}) : x, areTokensFirst);

  Value scores = createScores(queries, keys);
  while (random.oneIn(3))
    scores = share(changeScores(scores));
  // Masked scores are no input for other steps: f32 may overflow on them.
  if (hasManyKeys || random.flip())
    scores = mask(scores);
  if (random.oneIn(8))
    scores = random.flip() ? scale(scores, 0.8F)
                           : m.add(scores, createPartner(scores));
  Value weights = share(m.softmax(scores, random.oneIn(20) ? -2 : -1));
  weights = share(changeWeights(weights));
  if (random.oneIn(3))
    results.push_back(summarize(weights));

  Shape own = getShape(weights), theirs = getShape(values);
  if (random.oneIn(30) && own.back() == own.end()[-2])
    values = m.matmul(weights, values);
  Value heads;
  if (random.oneIn(5) && own[0] == theirs[0] && own[1] == theirs[1]) {
    weights = foldHeads(m, weights);
    own.back() = theirs.back();
    heads = m.reshape(m.matmul(weights, foldHeads(m, values)), own);
  } else if (random.oneIn(8)) {
    heads = m.matmul(weights, transposeMatrices(m, values), true);
  } else {
    heads = m.matmul(weights, values);
  }

  Shape rows = getShape(share(heads));
  Value merged =
      m.reshape(random.oneIn(12) ? heads : m.transpose(heads, {0, 2, 1, 3}),
                {rows[0], rows[2], rows[1] * rows[3]});
  return random.oneIn(8) ? merged : project(share(merged), shape.back());
}

/// An encoder block, with or without each of its parts.
Value Generator::encode(Value x) {
  auto addResidual = [&](Value y) {
    if (random.oneIn(4))
      y = applyGains(share(y));
    return share(y.getType() == x.getType() && !random.oneIn(4) ? m.add(x, y)
                                                                : y);
  };
  x = addResidual(attend(random.flip() ? normalize(x) : x));
  if (random.oneIn(3)) {
    Value normal = random.oneIn(4) ? x : normalize(x);
    Value hidden = activate(share(project(normal, drawWidth())));
    x = addResidual(project(share(hidden), getShape(x).back()));
  }
  if (!random.oneIn(3))
    return x;

  // A classifier reads few of the tokens.
  if (random.flip())
    x = normalize(x);
  int64_t tokens = getShape(x)[1].getFactor();
  int64_t size = random.oneIn(3) ? random.between(1, tokens) : 1;
  return m.slice(x, 1, random.flip() ? 0 : random.between(0, tokens - size),
                 size);
}
