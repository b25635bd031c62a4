//===- AttentionOps.cpp - ONNX's Attention and RotaryEmbedding ------------===//
//
// Both are spelled out, like any exporter's attention, for fusion to find.
//
//===----------------------------------------------------------------------===//

#include "Scalar.h"
#include "Selection.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Returns an input as [batch, heads, tokens, head size]. An input of rank 3
/// has its heads side by side, as many as the attribute `count` says.
static Value getHeads(Node &n, size_t index, StringRef count) {
  Shape shape = n.getShape(index);
  if (shape.size() == 4)
    return n[index];
  int64_t heads = n.getInt(count, 0);
  std::optional<Extent> size =
      shape.size() == 3 && heads > 0 ? shape[2].divide(heads) : std::nullopt;
  if (!size) {
    n.fail("input " + Twine(index) +
           " must have rank 4, or rank 3 and a width that '" + count +
           "' divides");
    return nullptr;
  }
  return n.b.transpose(
      n.b.reshape(n[index], {shape[0], shape[1], heads, *size}), {0, 2, 1, 3});
}

/// Gives a result in the form that the first input had.
static void giveHeads(Node &n, Value result) {
  if (!result || n.getRank(0) == 4)
    return n.give(result);
  Shape shape = getShape(result);
  n.give(n.b.reshape(n.b.transpose(result, {0, 2, 1, 3}),
                     {shape[0], shape[2], shape[1] * shape[3]}));
}

/// Repeats each head of keys or values for its group of query heads.
static Value repeatHeads(FoldingBuilder &b, Value tensor, const Extent &heads) {
  Shape s = getShape(tensor);
  Extent group = heads.divide(s[1]).value_or(1);
  if (group == 1)
    return tensor;
  return b.reshape(b.broadcast(b.reshape(tensor, {s[0], s[1], 1, s[2], s[3]}),
                               {s[0], s[1], group, s[2], s[3]}),
                   {s[0], heads, s[2], s[3]});
}

/// Returns what the causal and window attributes add to the scores, or null.
static Value getPositionBias(Node &n, const Extent &queries, const Extent &keys,
                             const Extent &past) {
  int64_t left = n.getInt("left_window_size", -1);
  int64_t right =
      n.getInt("is_causal", 0) ? 0 : n.getInt("right_window_size", -1);
  if (left < 0 && right < 0)
    return nullptr;
  SmallVector<int64_t> shape{n.getFixed(queries).value_or(1),
                             n.getFixed(keys).value_or(1)};
  if (!n.canFold(shape, /*stepsEach=*/2))
    return nullptr;
  Tensor bias(shape);
  for (int64_t position : llvm::seq(llvm::size(bias.values))) {
    int64_t ahead =
        position % shape[1] - position / shape[1] - past.getFactor();
    if ((right >= 0 && ahead > right) || (left >= 0 && -ahead > left))
      bias.values[position] = -kInfinity;
  }
  return n.b.constant(std::move(bias));
}

/// Returns what the mask input adds to the scores.
static Value getMaskBias(Node &n, const Extent &keys) {
  Value mask = n[3];
  if (isBoolean(mask))
    mask = compute(n.b, mask, [](Scalars x) {
      return select(x[0], x[0].with(0), x[0].with(-kInfinity));
    });
  // A short mask hides the remaining keys. Before opset 24 a mask could not be
  // short, and one of width 1 broadcast.
  Extent width = n.getRank(3) > 0 ? n.getShape(3).back() : keys;
  if (width == keys || (width == 1 && n.opset < 24))
    return mask;
  int64_t missing =
      n.getFixed(keys).value_or(0) - n.getFixed(width).value_or(0);
  return pad(n, mask, n.getRank(3) - 1, 0, missing, n.b.constant(-kInfinity));
}

/// Zeroes the rows of `tensor` whose queries `bias` leaves no key. Testing the
/// bias, not the weights, lets a NaN from the data through.
static Value zeroMaskedRows(FoldingBuilder &b, Value tensor, Value bias) {
  if (!bias)
    return tensor;
  bias = stripBroadcasts(bias);
  Value best =
      getShape(bias).empty() ? bias : b.reduce(bias, -1, Reduction::Max);
  const Tensor *known = b.evaluate(best);
  if (known && !llvm::is_contained(known->values, -kInfinity))
    return tensor;
  return compute(b, {tensor, best}, [](Scalars x) {
    return select(
        x[1].compare(arith::CmpFPredicate::OEQ, x[1].with(-kInfinity)),
        x[0].with(0), x[0]);
  });
}

static void importAttention(Node &n) {
  FoldingBuilder &b = n.b;
  if (n.has(6))
    return n.fail("nonpad_kv_seqlen is not supported; pass a mask instead");
  Value query = getHeads(n, 0, "q_num_heads"),
        key = getHeads(n, 1, "kv_num_heads"),
        value = getHeads(n, 2, "kv_num_heads");
  Extent past = 0;
  if (n.has(4) && n.getRank(4) != 4)
    return n.fail("the past keys must have rank 4");
  if (n.has(4) && !n.getItem(4).isEmpty()) {
    past = n.getShape(4)[2];
    key = b.concat({n[4], key}, 2);
    value = b.concat({n[5], value}, 2);
  }
  if (!query || !key || !value)
    return;
  Shape shape = getShape(query);
  Extent keys = getShape(key)[2];

  // The stages that the fourth output can ask for.
  SmallVector<Value> stages;
  float scale = n.findAttribute("scale", onnx::AttributeProto::FLOAT)
                    ? n.getFloat("scale", 1)
                    : float(1 / std::sqrt(n.getFixed(shape[3]).value_or(1)));
  stages.push_back(b.scale(
      b.matmul(query, repeatHeads(b, key, shape[1]), /*transposeRhs=*/true),
      scale));
  float cap = n.getFloat("softcap", 0);
  stages.push_back(cap == 0 ? stages.back()
                            : compute(b, stages.back(), [&](Scalars x) {
                                return tanh(x[0] * (1 / double(cap))) * cap;
                              }));

  Value bias = getPositionBias(n, shape[2], keys, past);
  if (n.has(3))
    bias = bias ? add(b, getMaskBias(n, keys), bias) : getMaskBias(n, keys);
  stages.push_back(bias ? add(b, stages.back(), bias) : stages.back());
  Value weights = b.softmax(stages.back());
  stages.push_back(zeroMaskedRows(b, weights, bias));

  Value output = b.matmul(weights, repeatHeads(b, value, shape[1]));
  giveHeads(n, zeroMaskedRows(b, output, bias));
  n.give(key);
  n.give(value);
  if (auto stage =
          n.normalize(n.getInt("qk_matmul_output_mode", 0), llvm::size(stages)))
    n.give(stages[*stage]);
}

/// Returns a cosine or sine table as [batch, 1, tokens, pairs].
static Value getAngles(Node &n, size_t index) {
  Shape shape = n.getShape(n.has(3) ? 3 : index);
  Value table = n[index];
  if (n.has(3) && n.getRank(index) == 2) {
    table = takeIndices(n, table, 0,
                        n.getIntegers(3).value_or(SmallVector<int64_t>()));
    shape.push_back(n.getShape(index)[1]);
  }
  if (shape.size() != 3) {
    n.fail("the tables must have rank 3, or rank 2 with position ids");
    return nullptr;
  }
  return n.b.reshape(table, {shape[0], 1, shape[1], shape[2]});
}

static void importRotaryEmbedding(Node &n) {
  FoldingBuilder &b = n.b;
  Value x = getHeads(n, 0, "num_heads"), cos = getAngles(n, 1),
        sin = getAngles(n, 2);
  if (!x)
    return;
  Shape shape = getShape(x);
  int64_t size = n.getFixed(shape[3]).value_or(2),
          rotated = n.getInt("rotary_embedding_dim", 0);
  int64_t pairs = (rotated > 0 ? rotated : size) / 2;
  if (pairs < 1 || 2 * pairs > size)
    return n.fail("the rotated size must be from 2 to the head size");

  // A pair is two neighbours, or one element from each half.
  bool isInterleaved = n.getInt("interleaved", 0);
  int64_t step = isInterleaved ? 2 : 1;
  Value real = b.slice(x, 3, 0, pairs, step);
  Value imaginary = b.slice(x, 3, isInterleaved ? 1 : pairs, pairs, step);
  SmallVector<Value> parts{
      compute(b, {real, imaginary, cos, sin},
              [](Scalars s) { return s[0] * s[2] - s[1] * s[3]; }),
      compute(b, {real, imaginary, cos, sin},
              [](Scalars s) { return s[0] * s[3] + s[1] * s[2]; })};
  if (isInterleaved) {
    for (Value &part : parts)
      part = b.reshape(part, {shape[0], shape[1], shape[2], pairs, 1});
    parts = {b.reshape(b.concat(parts, 4),
                       {shape[0], shape[1], shape[2], 2 * pairs})};
  }
  if (2 * pairs < size)
    parts.push_back(b.slice(x, 3, 2 * pairs, size - 2 * pairs));
  giveHeads(n, b.concat(parts, 3));
}

void importer::addAttentionOps(Handlers &ops) {
  ops["Attention"] = importAttention;
  ops["RotaryEmbedding"] = importRotaryEmbedding;
}
