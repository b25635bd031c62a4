//===- GraphTest.cpp - Seeded random graphs that are not attention --------===//

#include "Harness.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

namespace {
/// Grows a graph one op at a time, mostly on its latest tensor.
class RandomGraph {
public:
  explicit RandomGraph(uint32_t seed) : random(seed) {}
  void check();

private:
  Value createOperand(ArrayRef<Extent> shape, double deviation = 1);
  Value rearrange(Value x);
  Value compute(Value x);
  int64_t drawSize() { return random.pick<int64_t>({1, 2, 3, 4, 8, 13, 20}); }

  Random random;
  Model m;
  SmallVector<Value> tensors;
};
} // namespace

Value RandomGraph::createOperand(ArrayRef<Extent> shape, double deviation) {
  Tensor values = random.tensor(m.evaluate(shape), deviation);
  return getElementCount(shape).isConstant() && random.flip()
             ? m.weight(values)
             : m.input(values, shape);
}

Value RandomGraph::rearrange(Value x) {
  Shape shape = getShape(x);
  int64_t rank = llvm::size(shape), axis = random.between(0, rank - 1);
  int64_t size = shape[axis].getFactor();
  switch (random.between(0, 5)) {
  case 0:
    if (axis + 1 == rank)
      return x;
    shape[axis] = shape[axis] * shape[axis + 1];
    shape.erase(&shape[axis + 1]);
    return m.reshape(x, shape);
  case 1: {
    int64_t inner = std::gcd(size, random.pick<int64_t>({2, 3, 4, 8}));
    shape[axis] = shape[axis].withFactor(size / inner);
    shape.insert(shape.begin() + axis + 1, inner);
    return m.reshape(x, shape);
  }
  case 2: {
    int64_t start = random.between(0, size - 1), step = random.between(1, 2);
    return m.slice(x, axis, start, (size - start - 1) / step + 1, step);
  }
  case 3:
    if (!shape[axis].isConstant()) {
      shape.insert(shape.begin(), 2);
      return m.broadcast(x, shape);
    }
    shape[axis] = random.between(1, 3);
    return m.concat({createOperand(shape), x}, axis);
  default:
    return m.transpose(x, random.permutation(rank));
  }
}

Value RandomGraph::compute(Value x) {
  Shape shape = getShape(x);
  int64_t rank = llvm::size(shape);
  double deviation = 1 / std::sqrt(m.evaluate(shape).back());
  switch (random.between(0, 8)) {
  case 0:
    return m.linear(x, createOperand({shape.back(), drawSize()}, deviation));
  case 1:
    if (rank < 2)
      return x;
    shape.end()[-2] = drawSize();
    return m.matmul(
        x,
        createOperand(ArrayRef(shape).take_back(random.between(2, rank)),
                      deviation),
        /*transposeRhs=*/true);
  case 2:
    return m.softmax(x, random.between(-rank, rank - 1));
  case 3:
    return m.scale(x, 0.75F);
  case 4:
    return random.flip() ? m.map<math::TanhOp>(x) : m.map<math::ErfOp>(x);
  case 5:
    return m.layerNorm(x, 0.1F, /*isRMS=*/random.flip());
  case 6:
    return m.reduce(
        x, random.between(-rank, rank - 1),
        random.pick({Reduction::Sum, Reduction::Mean, Reduction::Max}));
  case 7:
    for (Value earlier : tensors)
      if (earlier.getType() == x.getType())
        return m.map<arith::MaximumFOp>(earlier, m.map<math::AbsFOp>(x));
    [[fallthrough]];
  default:
    shape[random.between(0, rank - 1)] = 1;
    return m.add(
        x, createOperand(ArrayRef(shape).take_back(random.between(0, rank))));
  }
}

void RandomGraph::check() {
  Shape shape(random.between(1, 4));
  for (Extent &extent : shape)
    extent = drawSize();
  if (random.flip())
    shape.front() = m.size("batch", drawSize());
  if (random.between(0, 3) == 0)
    shape.back() = m.size("tokens", drawSize());
  tensors.push_back(createOperand(shape));

  auto pickEarlier = [&] {
    return tensors[random.between(0, llvm::size(tensors) - 1)];
  };
  for (int64_t step = random.between(1, 9); step > 0; --step) {
    Value x = random.between(0, 5) == 0 ? pickEarlier() : tensors.back();
    tensors.push_back(random.flip() ? rearrange(x) : compute(x));
  }
  m.check({tensors.back(), pickEarlier()},
          {getModes()[random.between(0, 1)], getModes()[random.between(2, 4)],
           getModes()[random.between(5, 6)]});
}

namespace {
class Graph : public testing::TestWithParam<uint32_t> {};
} // namespace

TEST_P(Graph, MatchesFloat64) {
  for (uint32_t seed : llvm::seq(GetParam(), GetParam() + 10)) {
    SCOPED_TRACE(seed);
    RandomGraph(seed).check();
  }
}

INSTANTIATE_TEST_SUITE_P(Seeded, Graph, testing::Range(0U, 150U, 10));
