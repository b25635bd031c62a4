//===- ChecksumTest.cpp - The checksum of a weight file -------------------===//

#include "vitattn/Runtime/WeightFile.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/xxhash.h"

#include <gtest/gtest.h>
#include <random>

using mlir::vitattn::runtime::getChecksum;

TEST(Checksum, IsXXH64) {
  for (size_t words : {8, 16, 24, 8000}) {
    std::vector<uint64_t> data(words);
    std::ranges::generate(data, std::mt19937_64(words));
    llvm::StringRef bytes(reinterpret_cast<const char *>(data.data()),
                          8 * words);
    EXPECT_EQ(getChecksum(data.data(), bytes.size()), llvm::xxHash64(bytes));
  }
}

TEST(Checksum, ChangesWithAnyTwoBits) {
  uint64_t data[16] = {1, 2, 3, 0x3F800000'3F800000};
  auto flip = [&](size_t bit) { data[bit / 64] ^= uint64_t(1) << bit % 64; };
  uint64_t intact = getChecksum(data, sizeof(data));
  for (size_t first : llvm::seq(8 * sizeof(data))) {
    flip(first);
    for (size_t second : llvm::seq(first)) {
      flip(second);
      ASSERT_NE(getChecksum(data, sizeof(data)), intact)
          << first << ' ' << second;
      flip(second);
    }
    flip(first);
  }
}
