//===- Floats.h - The floating-point formats of PTX -------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_FLOATS_H
#define VITATTN_TOOLS_EMULATOR_FLOATS_H

#include "Warp.h"

#include <cmath>

namespace mlir::vitattn::emulator {

/// In the order of the modifiers `rn`, `rz`, `rm` and `rp`, and then `rna`.
enum class Rounding : uint8_t { NearestEven, Zero, Down, Up, NearestAway };

inline float decodeBF16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t(bits) << 16);
}

inline float decodeF16(uint16_t bits) {
  uint32_t magnitude = bits & 0x7FFF, shifted = magnitude << 13;
  float value = magnitude < 0x400 ? float(int(magnitude)) * 0x1p-24F
                : magnitude < 0x7C00
                    ? std::bit_cast<float>(shifted + (112 << 23))
                    : std::bit_cast<float>(shifted | 0x7F800000);
  return bits & 0x8000 ? -value : value;
}

inline float flushDenormal(float value) {
  return std::abs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value;
}

/// The hardware has one NaN for results.
inline float canonicalize(float value) {
  return std::isnan(value) ? std::bit_cast<float>(0x7FFFFFFF) : value;
}

/// Reads numbers of up to 32 bits; of a pair, the lower or the upper `part`.
Lanes<float> readFloats(const Warp &warp, Value value, Type type,
                        unsigned part = 0);

/// Returns the bits of `numbers` when rounded to `type`, or to half of a pair.
Lanes<uint32_t> encodeFloats(const Lanes<double> &numbers, Type type,
                             Rounding rounding);

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_FLOATS_H
