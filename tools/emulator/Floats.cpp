//===- Floats.cpp - The floating-point formats of PTX ---------------------===//

#include "Floats.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

Lanes<float> emulator::readFloats(const Warp &warp, Value value, Type type,
                                  unsigned part) {
  if (!type.isHalf())
    return warp.read<float>(value);
  Lanes<uint32_t> bits = warp.read<uint32_t>(value);
  Lanes<float> numbers;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    uint16_t half = bits[lane] >> 16 * part;
    numbers[lane] =
        type.kind == Type::BFloat ? decodeBF16(half) : decodeF16(half);
  }
  return numbers;
}

namespace {
struct Format {
  /// The distance from 1 to the next number.
  double epsilon;
  double smallestNormal, largestPower;
};
} // namespace

static Format getFormat(Type type) {
  if (type.kind == Type::BFloat)
    return {0x1p-7, 0x1p-126, 0x1p127};
  if (type.isHalf())
    return {0x1p-10, 0x1p-14, 0x1p15};
  return {type.kind == Type::TF32 ? 0x1p-10 : 0x1p-23, 0x1p-126, 0x1p127};
}

static double roundTo(double number, const Format &format, Rounding rounding) {
  constexpr uint64_t kExponentBits = uint64_t(0x7FF) << 52;
  double magnitude = std::abs(number);
  auto power =
      std::bit_cast<double>(std::bit_cast<uint64_t>(number) & kExponentBits);
  double step =
      format.epsilon *
      std::min(std::max(power, format.smallestNormal), format.largestPower);
  // The sum has no bits for less than a step, so the host rounds it for us.
  double result = (magnitude + step * 0x1p52) - step * 0x1p52;
  double largest = format.largestPower * (2 - format.epsilon);

  if (rounding == Rounding::NearestAway) {
    result += magnitude - result == step / 2 ? step : 0;
  } else if (rounding != Rounding::NearestEven && std::isfinite(number)) {
    if (rounding == (number < 0 ? Rounding::Down : Rounding::Up))
      result += result < magnitude ? step : 0;
    else
      result = std::min(result - (result > magnitude ? step : 0), largest);
  }
  return std::copysign(result > largest ? INFINITY : result, number);
}

/// `value` is one that f16 has.
static uint32_t encodeF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF;
  if (std::abs(value) < 0x1p-14F)
    return sign | int(std::abs(value) * 0x1p24F);
  if (std::isnan(value))
    return 0x7FFF;
  return sign | std::min((magnitude - (112 << 23)) >> 13, 0x7C00U);
}

Lanes<uint32_t> emulator::encodeFloats(const Lanes<double> &numbers, Type type,
                                       Rounding rounding) {
  Format format = getFormat(type);
  Lanes<float> rounded;
  // A loop of its own for the usual mode, so that it is vectorized.
  if (rounding == Rounding::NearestEven)
    for (unsigned lane = 0; lane < kLanes; ++lane)
      rounded[lane] =
          float(roundTo(numbers[lane], format, Rounding::NearestEven));
  else
    for (unsigned lane = 0; lane < kLanes; ++lane)
      rounded[lane] = float(roundTo(numbers[lane], format, rounding));

  Lanes<uint32_t> bits;
  unsigned shift = type.kind == Type::BFloat ? 16 : 0;
  if (type.isHalf() && type.kind == Type::Float)
    for (unsigned lane = 0; lane < kLanes; ++lane)
      bits[lane] = encodeF16(rounded[lane]);
  else
    for (unsigned lane = 0; lane < kLanes; ++lane)
      bits[lane] =
          std::bit_cast<uint32_t>(canonicalize(rounded[lane])) >> shift;
  return bits;
}
