//===- Halves.h - 16-bit floats as bits -------------------------*- C++ -*-===//
//
// APFloat would take seconds over a model's weights. Both roundings are to
// nearest even.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_DIALECT_VITATTN_IR_HALVES_H
#define VITATTN_DIALECT_VITATTN_IR_HALVES_H

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace mlir::vitattn {

inline float widenF16(uint16_t bits) {
  // Without F16C, each conversion would be a library call.
  static const std::vector<float> table = [] {
    std::vector<float> all;
    for (uint32_t pattern = 0; pattern <= UINT16_MAX; ++pattern)
      all.push_back(float(std::bit_cast<_Float16>(uint16_t(pattern))));
    return all;
  }();
  return table[bits];
}

inline float widenBF16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t(bits) << 16);
}

inline uint16_t roundToF16(float value) {
  return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
}

inline uint16_t roundToBF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// A finite factor must stay finite, or its product with 0 would be NaN.
inline uint16_t roundFactorToBF16(float value) {
  uint16_t bits = roundToBF16(value);
  return bits - (std::isfinite(value) && std::isinf(widenBF16(bits)));
}

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_HALVES_H
