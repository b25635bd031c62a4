//===- TensorMap.h - What the emulator keeps in a tensor map ----*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_TENSORMAP_H
#define VITATTN_TOOLS_EMULATOR_TENSORMAP_H

#include <array>
#include <cstdint>

namespace mlir::vitattn::emulator {

struct TensorLayout {
  static constexpr uint32_t kMagic = 0x70616D74;
  static constexpr unsigned kMaxRank = 5;

  uint32_t magic = kMagic;
  uint8_t rank = 0, elementBytes = 0;
  /// 16 if there is no swizzle.
  uint8_t swizzleBytes = 0;
  /// It has none of the features that copies do not model.
  bool isPlain = false;
  uint64_t address = 0;
  /// Innermost first; strides are in bytes.
  std::array<uint64_t, kMaxRank> sizes{}, strides{};
  std::array<uint16_t, kMaxRank> box{};
  std::array<uint8_t, kMaxRank> steps{};
};

/// Permutes the 16-byte chunks within each span of `swizzleBytes`, by the
/// position of their 128-byte line. Tensor copies and wgmma agree on this.
inline uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  return address ^ (address >> 3 & (swizzleBytes - 16));
}

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_TENSORMAP_H
