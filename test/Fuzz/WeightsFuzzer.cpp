//===- WeightsFuzzer.cpp - Damaged weight files ---------------------------===//
//
// Stands in for a compiled model with three cache lines of weights. The input
// is the damage: it gives the file's length, and the bits to flip in it.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Model.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

using namespace mlir::vitattn::runtime;

namespace {
struct WeightFile {
  WeightFileHeader header;
  std::array<uint64_t, 24> weights;
};
} // namespace

static const WeightFile kIntact = [] {
  WeightFile file{{}, {1, 2, 3, 0x3F800000'3F800000}};
  file.header.bytes = sizeof(file.weights);
  file.header.checksum = getChecksum(&file.weights, sizeof(file.weights));
  return file;
}();

static bool holdsIntactWeights(const std::vector<uint8_t> &file) {
  WeightFile found, wanted = kIntact;
  if (file.size() != sizeof(found))
    return false;
  std::memcpy(&found, file.data(), sizeof(found));
  // The checksum in a header of version 1 is not used.
  if (found.header.version == 1) {
    wanted.header.version = 1;
    wanted.header.checksum = found.header.checksum;
  }
  return std::memcmp(&found, &wanted, sizeof(found)) == 0;
}

// NOLINTBEGIN(readability-identifier-naming)
const int64_t vitattn_model_tensor_count = 0;
const int64_t vitattn_model_size_count = 0;
const WeightFileHeader vitattn_model_file_header = kIntact.header;
double vitattn_model_elements(const int64_t *) { return 0; }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // NOLINTEND(readability-identifier-naming)
  const auto *intact = reinterpret_cast<const uint8_t *>(&kIntact);
  std::vector<uint8_t> file(data, data + size);
  for (size_t index = 0; index < std::min(size, sizeof(kIntact)); ++index)
    file[index] ^= intact[index];
  bool isIntact = holdsIntactWeights(file);

  static const int descriptor = memfd_create("weights", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  if (ftruncate(descriptor, 0) != 0 ||
      pwrite(descriptor, file.data(), size, 0) != ssize_t(size))
    std::abort();

  void *contents = nullptr;
  int status = readWeightFile(path.c_str(), contents);
  std::free(contents);
  if (status != checkWeightFile(file.data(), size) ||
      (status == Success) != isIntact)
    std::abort();
  return 0;
}
