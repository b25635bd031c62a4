//===- NumberFormat.h - A CPU's narrow factors ------------------*- C++ -*-===//
//
// A CPU multiplies 32-bit words, each of which holds `getGroup()` factors that
// are adjacent in the depth. An integer format cuts the depth into blocks, and
// has a scale for each block of each row of the left factor and each column of
// the right. Sums are exact within a block, and f32 between blocks.
//
// The type i7 stands for bytes whose magnitudes are so limited that a block's
// sums fit in 16 bits. Each half of a word then has a sum of its own, and a CPU
// without VNNI needs one multiplication for a word, where it would need two.
//
// A panel of the right factor is its rows of words, then a row of scales for
// each block, and for bytes then a row for each block with its sums' first
// values.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_DIALECT_EXEC_IR_NUMBERFORMAT_H
#define VITATTN_DIALECT_EXEC_IR_NUMBERFORMAT_H

#include "mlir/IR/BuiltinTypes.h"

#include <limits>

namespace mlir::vitattn::exec {

class NumberFormat {
public:
  /// Smaller magnitudes are scaled as if they were this, so that no scale is
  /// subnormal and no factor infinite.
  static constexpr float kMinMagnitude = 0x1p-100F;
  /// The unsigned left factor of a product of bytes is its value plus this.
  static constexpr int32_t kByteOffset = 128;

  explicit NumberFormat(Type element) : element(element) {}

  Type getElement() const { return element; }
  bool isF32() const { return element.isF32(); }
  bool isInteger() const { return element.isInteger(); }
  bool hasBytes() const { return getBits() == 8; }
  bool hasShortSums() const { return element.isInteger(7); }
  /// The bits that an entry takes in a word.
  int64_t getBits() const {
    return hasShortSums() ? 8 : element.getIntOrFloatBitWidth();
  }
  int64_t getGroup() const { return 32 / getBits(); }

  /// The depth of a block. An outlier coarsens only its own.
  int64_t getBlock() const {
    if (!isInteger())
      return int64_t(1) << 40;
    return hasShortSums() ? 96 : hasBytes() ? 128 : 256;
  }
  /// How many products go into one integer sum.
  int64_t getSumLength() const { return getBlock() / (hasShortSums() ? 2 : 1); }
  float getMaxEntry() const { return hasBytes() ? 127 : 32767; }
  /// The largest L2 norm of the entries that go into one sum. Rounding adds up
  /// to half a unit to each, and by the Cauchy-Schwarz inequality the products
  /// of two such vectors then still add up to less than 2^15, or 2^31.
  float getMaxNorm() const { return hasShortSums() ? 177.5F : 46330; }

  int64_t getWords(int64_t depth) const {
    return llvm::divideCeilSigned(depth, getGroup());
  }
  /// Returns how many scales a row or a column has.
  int64_t getScales(int64_t depth) const {
    return isInteger() ? llvm::divideCeilSigned(depth, getBlock()) : 0;
  }
  /// A row of the left factor is its words, with room for whole vectors, and
  /// then two terms' scales for each block.
  int64_t getRowWords(int64_t depth) const {
    constexpr int64_t kMostLanes = 16;
    return getWords(int64_t(llvm::alignTo(depth, kMostLanes))) +
           2 * getScales(depth);
  }
  /// A linear keeps room for a second term of each row.
  int64_t getRowWordsOfLinear(int64_t depth) const {
    return getRowWords(depth) * (isInteger() ? 2 : 1);
  }
  int64_t getPanelRows(int64_t depth) const {
    return getWords(depth) + getScales(depth) * (hasBytes() ? 2 : 1);
  }

private:
  Type element;
};

} // namespace mlir::vitattn::exec

#endif // VITATTN_DIALECT_EXEC_IR_NUMBERFORMAT_H
