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
  static constexpr uint64_t kVersion = 2;

  char magic[8] = {'V', 'I', 'T', 'A', 'T', 'T', 'N', 'W'};
  uint64_t version = kVersion;
  /// The size of the weights, a multiple of 64; 0 if the object holds them.
  uint64_t bytes = 0;
  uint64_t checksum = 0;
  uint64_t reserved[4] = {};
};
static_assert(sizeof(WeightFileHeader) == 64, "the weights must stay aligned");

/// Returns the XXH64 hash, with seed 0, of a positive multiple of 32 bytes. A
/// model links no library that has it. It is no defence against forgery.
inline uint64_t getChecksum(const void *data, size_t bytes) {
  constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87, kPrime2 = 0xC2B2AE3D27D4EB4F,
                     kPrime3 = 0x165667B19E3779F9, kPrime4 = 0x85EBCA77C2B2AE63;
  auto mix = [](uint64_t lane, uint64_t word) {
    return std::rotl(lane + word * kPrime2, 31) * kPrime1;
  };
  uint64_t lanes[] = {kPrime1 + kPrime2, kPrime2, 0, -kPrime1};
  const auto *word = static_cast<const uint64_t *>(data);
  for (size_t done = 0; done < bytes; done += sizeof(lanes))
    for (uint64_t &lane : lanes)
      lane = mix(lane, *word++);

  uint64_t hash = std::rotl(lanes[0], 1) + std::rotl(lanes[1], 7) +
                  std::rotl(lanes[2], 12) + std::rotl(lanes[3], 18);
  for (uint64_t lane : lanes)
    hash = (hash ^ mix(0, lane)) * kPrime1 + kPrime4;
  hash += bytes;
  hash = (hash ^ hash >> 33) * kPrime2;
  hash = (hash ^ hash >> 29) * kPrime3;
  return hash ^ hash >> 32;
}

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_WEIGHTFILE_H
