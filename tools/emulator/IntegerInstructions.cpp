//===- IntegerInstructions.cpp - Arithmetic and logic on integers ---------===//

#include "Lanewise.h"

#include <algorithm>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

template <typename T>
static constexpr unsigned kBits = 8 * sizeof(T);

/// Holds the product of two `T`.
template <typename T>
using Wide = std::conditional_t<
    sizeof(T) == 8,
    std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
    std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

/// Holds a `T`, and wraps around instead of overflowing.
template <typename T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
static T multiplyHigh(T a, T b) {
  return T(Wide<T>(a) * b >> kBits<T>);
}

template <typename T>
static Handler decodeMultiply(Decoder &decoder, bool adds) {
  using U = Wrapping<T>;
  if (decoder.take("lo"))
    return adds ? lanewise(decoder, [](U a, U b, U c) { return a * b + c; })
                : lanewise(decoder, [](U a, U b) { return a * b; });
  if (decoder.take("hi"))
    return adds
               ? lanewise(decoder,
                          [](T a, T b, U c) { return multiplyHigh(a, b) + c; })
               : lanewise(decoder, [](T a, T b) { return multiplyHigh(a, b); });
  if (sizeof(T) == 8 || !decoder.take("wide"))
    return nullptr;
  using W = std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>;
  return adds ? lanewise(decoder, [](T a, T b, W c) { return W(a) * W(b) + c; })
              : lanewise(decoder, [](T a, T b) { return W(a) * W(b); });
}

/// The quotient by zero is unspecified, and that by -1 could trap on the host.
template <typename T>
static T divide(T a, T b) {
  if (b == 0)
    return T(-1);
  return std::is_signed_v<T> && b == T(-1) ? T(-Wrapping<T>(a)) : T(a / b);
}

template <typename T>
static Handler decodeArithmetic(Decoder &decoder) {
  using U = Wrapping<T>;
  if (decoder.takeOpcode("add"))
    return lanewise(decoder, [](U a, U b) { return a + b; });
  if (decoder.takeOpcode("sub"))
    return lanewise(decoder, [](U a, U b) { return a - b; });
  if (decoder.takeOpcode("mul"))
    return decodeMultiply<T>(decoder, /*adds=*/false);
  if (decoder.takeOpcode("mad"))
    return decodeMultiply<T>(decoder, /*adds=*/true);
  if (decoder.takeOpcode("div"))
    return lanewise(decoder, [](T a, T b) { return divide(a, b); });
  if (decoder.takeOpcode("rem"))
    return lanewise(decoder,
                    [](T a, T b) { return U(a) - U(divide(a, b)) * U(b); });
  if (decoder.takeOpcode("min"))
    return decoder.take("relu")
               ? lanewise(
                     decoder,
                     [](T a, T b) { return std::max<T>(std::min(a, b), 0); })
               : lanewise(decoder, [](T a, T b) { return std::min(a, b); });
  if (decoder.takeOpcode("max"))
    return decoder.take("relu")
               ? lanewise(
                     decoder,
                     [](T a, T b) { return std::max<T>(std::max(a, b), 0); })
               : lanewise(decoder, [](T a, T b) { return std::max(a, b); });
  if (decoder.takeOpcode("neg"))
    return lanewise(decoder, [](U a) { return -a; });
  if (decoder.takeOpcode("abs"))
    return lanewise(decoder, [](T a) { return a > 0 ? U(a) : -U(a); });
  return nullptr;
}

template <typename T>
static T shiftLeft(T a, uint32_t count) {
  return count < kBits<T> ? T(Wrapping<T>(a) << count) : 0;
}

template <typename T>
static T shiftRight(T a, uint32_t count) {
  if (!std::is_signed_v<T> && count >= kBits<T>)
    return 0;
  return T(a >> std::min(count, kBits<T> - 1));
}

template <typename T>
static T extractField(T a, uint8_t position, uint8_t length) {
  // Moving the field to the top and back extends its sign.
  unsigned spare = kBits<T> - std::min<unsigned>(length, kBits<T>);
  return shiftRight(shiftLeft(shiftRight(a, position), spare), spare);
}

template <typename T>
static T insertField(T field, T base, uint8_t position, uint8_t length) {
  T mask = shiftLeft(T(~shiftLeft(T(-1), length)), position);
  return T((base & ~mask) | (shiftLeft(field, position) & mask));
}

static uint32_t permuteBytes(uint32_t low, uint32_t high, uint32_t selectors) {
  uint64_t bytes = uint64_t(high) << 32 | low;
  uint32_t result = 0;
  for (unsigned index = 0; index < 4; ++index, selectors >>= 4) {
    uint32_t byte = bytes >> 8 * (selectors & 7) & 0xFF;
    if (selectors & 8)
      byte = byte & 0x80 ? 0xFF : 0;
    result |= byte << 8 * index;
  }
  return result;
}

template <bool IsLeft, bool Clamps>
static Handler decodeFunnelShift(Decoder &decoder) {
  return lanewise(decoder, [](uint32_t low, uint32_t high, uint32_t count) {
    count = Clamps ? std::min(count, 32U) : count % 32;
    return uint32_t((uint64_t(high) << 32 | low) >>
                    (IsLeft ? 32 - count : count));
  });
}

template <typename T>
static Handler decodeLogic(Decoder &decoder) {
  if (decoder.takeOpcode("and"))
    return lanewise(decoder, [](T a, T b) { return T(a & b); });
  if (decoder.takeOpcode("or"))
    return lanewise(decoder, [](T a, T b) { return T(a | b); });
  if (decoder.takeOpcode("xor"))
    return lanewise(decoder, [](T a, T b) { return T(a ^ b); });
  if (decoder.takeOpcode("not"))
    return lanewise(decoder, [](T a) { return T(a ^ T(-1)); });
  return nullptr;
}

template <typename T>
static Handler decodeBits(Decoder &decoder) {
  using Bits = std::make_unsigned_t<T>;
  if (decoder.takeOpcode("shl"))
    return lanewise(decoder,
                    [](Bits a, uint32_t count) { return shiftLeft(a, count); });
  if (decoder.takeOpcode("shr"))
    return lanewise(decoder,
                    [](T a, uint32_t count) { return shiftRight(a, count); });
  if (decoder.takeOpcode("bfe"))
    return lanewise(decoder, [](T a, uint8_t position, uint8_t length) {
      return extractField(a, position, length);
    });
  if (decoder.takeOpcode("bfi"))
    return lanewise(decoder,
                    [](Bits a, Bits b, uint8_t position, uint8_t length) {
                      return insertField(a, b, position, length);
                    });
  if (decoder.takeOpcode("popc"))
    return lanewise(decoder, [](Bits a) { return std::popcount(a); });
  if (decoder.takeOpcode("clz"))
    return lanewise(decoder, [](Bits a) { return std::countl_zero(a); });
  return decodeLogic<Bits>(decoder);
}

template <typename T, typename Function>
static Handler decodeHalves(Decoder &decoder, Function) {
  return lanewise(decoder, [](uint32_t a, uint32_t b) {
    return uint32_t(Function()(T(a >> 16), T(b >> 16))) << 16 |
           uint16_t(Function()(T(a), T(b)));
  });
}

template <typename T>
static Handler decodePair(Decoder &decoder) {
  if (decoder.takeOpcode("add"))
    return decodeHalves<T>(decoder, std::plus());
  if (decoder.takeOpcode("min"))
    return decodeHalves<T>(decoder, [](T a, T b) { return std::min(a, b); });
  if (decoder.takeOpcode("max"))
    return decodeHalves<T>(decoder, [](T a, T b) { return std::max(a, b); });
  return nullptr;
}

Handler emulator::decodeInteger(Decoder &decoder) {
  if (decoder.takeOpcode("prmt.b32.f4e"))
    return lanewise(decoder, [](uint32_t a, uint32_t b, uint32_t first) {
      return permuteBytes(a, b, 0x3210 + first % 4 * 0x1111);
    });
  if (decoder.takeOpcode("prmt.b32"))
    return lanewise(decoder, [](uint32_t a, uint32_t b, uint32_t selectors) {
      return permuteBytes(a, b, selectors);
    });
  if (decoder.takeOpcode("shf.l.wrap.b32"))
    return decodeFunnelShift<true, false>(decoder);
  if (decoder.takeOpcode("shf.l.clamp.b32"))
    return decodeFunnelShift<true, true>(decoder);
  if (decoder.takeOpcode("shf.r.wrap.b32"))
    return decodeFunnelShift<false, false>(decoder);
  if (decoder.takeOpcode("shf.r.clamp.b32"))
    return decodeFunnelShift<false, true>(decoder);

  if (decoder.take("s16x2"))
    return decodePair<int16_t>(decoder);
  if (decoder.take("u16x2"))
    return decodePair<uint16_t>(decoder);

  Type type;
  if (!decoder.takeType(type))
    return nullptr;
  if (type.kind == Type::Predicate)
    return decodeLogic<bool>(decoder);
  if (!type.isInteger())
    return nullptr;
  return withInteger(type, [&]<typename T>(T) {
    Handler handler = decodeArithmetic<T>(decoder);
    return handler ? handler : decodeBits<T>(decoder);
  });
}
