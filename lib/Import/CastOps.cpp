//===- CastOps.cpp - Casts between element types --------------------------===//

#include "ConstantMath.h"
#include "Importer.h"
#include "Scalar.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;
using enum arith::CmpFPredicate;

/// `toFloat` is null for an integer or a boolean. Every float is f32 inside the
/// model, so only a cast to 16 bits changes one.
static void convert(Node &n, bool toInteger, Type toFloat) {
  Item item = n.getItem(0);
  bool wasInteger = std::exchange(item.isInteger, toInteger),
       toBoolean = !toInteger && !toFloat;
  Type from = std::exchange(item.floatType, toFloat);
  if (item.isEmpty() || (wasInteger && toInteger) ||
      (toBoolean && isBoolean(n[0])))
    return n.give(item);
  Value x = n.getNumbers(0);
  if (toBoolean)
    return n.give(Item{compute(
        n.b, x, [](Scalars s) { return s[0].compare(UNE, s[0].with(0)); })});
  if (toFloat || isBoolean(x)) {
    bool rounds = x && !isBoolean(x) && toFloat != from && !toFloat.isF32();
    item.value = rounds ? n.b.round(x, toFloat) : importer::toFloat(n.b, x);
    return n.give(item);
  }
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
      value =
          getRemainder(value + half, period, /*followsDividend=*/false) - half;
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
  convert(n, isIntegerType(to), getFloatType(n.b.getContext(), to));
  if (isIntegerType(to) && bytes <= 2 && n.getItem(0).isInteger &&
      !n.getItem(0).isEmpty() && n.getNumbers(0) && !n.hasFailed())
    wrap(n, 8 * int(bytes), !getTypeName(to).starts_with("U"));
}

void importer::addCastOps(Handlers &ops) {
  ops["Cast"] = importCast;
  ops["CastLike"] = [](Node &n) {
    convert(n, n.getItem(1).isInteger, n.getItem(1).floatType);
  };
}
