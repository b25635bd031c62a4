//===- Layouts.cpp - Random steps that move elements ----------------------===//

#include "Generator.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::test;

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
