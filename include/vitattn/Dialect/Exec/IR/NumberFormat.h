//===- NumberFormat.h - A CPU's narrow factors ------------------*- C++ -*-===//
//
// A CPU multiplies 32-bit words, each of which holds `getGroup()` factors that
// are adjacent in the depth. An integer format cuts the depth into blocks, and
// has a scale for each block of each row of the left factor and each column of
// the right. Sums are exact within a block, and f32 between blocks.
//
// A panel of the right factor is its rows of words, then a row of scales for
// each block, and for i8 then a row for each block with its sums' first values.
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
  /// The unsigned left factor of an i8 product is its value plus this.
  static constexpr int32_t kI8Offset = 128;

  /// The magnitudes of two adjacent i8 weights add up to at most this, so that
  /// their products with bytes sum within 16 bits.
  static constexpr int32_t kMaxI8Pair = 128;

  explicit NumberFormat(Type element) : element(element) {}

  Type getElement() const { return element; }
  bool isF32() const { return element.isF32(); }
  bool isInteger() const { return element.isInteger(); }
  bool isI8() const { return element.isInteger(8); }
  int64_t getBits() const { return element.getIntOrFloatBitWidth(); }
  int64_t getGroup() const { return 32 / getBits(); }

  /// The depth of a block. An outlier coarsens only its own.
  int64_t getBlock() const {
    return !isInteger() ? int64_t(1) << 40 : isI8() ? 128 : 256;
  }
  float getMaxEntry() const { return isI8() ? 127 : 32767; }
  /// The largest L2 norm of a block, before rounding adds up to 8. By the
  /// Cauchy-Schwarz inequality, no sum of two such blocks' products passes
  /// 2^31.
  float getMaxNorm() const {
    return isI8() ? std::numeric_limits<float>::infinity() : 46330;
  }

  int64_t getWords(int64_t depth) const {
    return llvm::divideCeilSigned(depth, getGroup());
  }
  /// Returns how many scales a row or a column has.
  int64_t getScales(int64_t depth) const {
    return isInteger() ? llvm::divideCeilSigned(depth, getBlock()) : 0;
  }
  int64_t getPanelRows(int64_t depth) const {
    return getWords(depth) + getScales(depth) * (isI8() ? 2 : 1);
  }

private:
  Type element;
};

} // namespace mlir::vitattn::exec

#endif // VITATTN_DIALECT_EXEC_IR_NUMBERFORMAT_H
