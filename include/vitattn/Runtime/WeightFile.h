//===- WeightFile.h - Weights kept beside the object ------------*- C++ -*-===//
//
// A weight file is this header and then the weights, exactly as the kernels
// read them. The object holds a copy of the header, and so accepts only its own
// file.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_RUNTIME_WEIGHTFILE_H
#define VITATTN_RUNTIME_WEIGHTFILE_H

#include <bit>
#include <cstddef>
#include <cstdint>

namespace mlir::vitattn::runtime {

struct WeightFileHeader {
  static constexpr uint64_t kVersion = 1;

  char magic[8] = {'V', 'I', 'T', 'A', 'T', 'T', 'N', 'W'};
  uint64_t version = kVersion;
  /// The size of the weights, a multiple of 64; 0 if the object holds them.
  uint64_t bytes = 0;
  uint64_t checksum = 0;
  uint64_t reserved[4] = {};
};
static_assert(sizeof(WeightFileHeader) == 64, "the weights must stay aligned");

/// Detects damage at the speed of memory. Each step is invertible, so a change
/// to any one word changes the result. It is no defence against forgery.
inline uint64_t getChecksum(const void *data, size_t bytes) {
  constexpr size_t kLanes = 8;
  auto mix = [](uint64_t state, uint64_t word) {
    return std::rotl((state ^ word) * 0x9E3779B97F4A7C15, 29);
  };
  const auto *words = static_cast<const uint64_t *>(data);
  uint64_t lanes[kLanes] = {};
  for (size_t index = 0; index < bytes / sizeof(uint64_t); index += kLanes)
    for (size_t lane = 0; lane < kLanes; ++lane)
      lanes[lane] = mix(lanes[lane] + 1, words[index + lane]);
  uint64_t checksum = bytes;
  for (uint64_t lane : lanes)
    checksum = mix(checksum, lane);
  return checksum;
}

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_WEIGHTFILE_H
