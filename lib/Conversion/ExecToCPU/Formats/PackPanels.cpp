//===- PackPanels.cpp - Weights in a format -------------------------------===//

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"

#include <cfloat>
#include <cmath>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

/// Returns which of a word's sums the entry in a block's `row` goes into.
static int64_t getSumIndex(bool hasShortSums, int64_t row) {
  return hasShortSums ? row / 2 % 2 : 0;
}

/// Returns what one unit stands for, in a block's column. It is infinite or NaN
/// if an entry is.
static double getScale(const float *column, int64_t count, int64_t stride,
                       FormatAttr format) {
  bool hasShortSums = format.hasShortSums();
  double largest = kMinMagnitude, squares[2] = {};
  for (int64_t row : llvm::seq(count)) {
    double value = column[row * stride];
    largest = std::max(largest, std::abs(value));
    squares[getSumIndex(hasShortSums, row)] += value * value;
    // `pmaddubsw` saturates a pair's products with two unsigned bytes, unless
    // the pair adds up to at most 128. Rounding may add 1 to that.
    if (hasShortSums && row % 2 == 1)
      largest = std::max(largest, std::abs(value + column[(row - 1) * stride]));
  }
  if (double total = squares[0] + squares[1]; !std::isfinite(total))
    return total;
  return std::max(largest / double(format.getLevels()),
                  std::sqrt(*llvm::max_element(squares)) / format.getMaxNorm());
}

static void packPanel(const PanelLayout &layout, const float *panel,
                      uint32_t *words) {
  FormatAttr format = layout.format;
  int64_t width = layout.width, bits = format.getEntryBits();
  bool isInteger = format.isInteger(), hasBytes = format.hasBytes(),
       hasShortSums = format.hasShortSums();
  uint32_t *scales = words + layout.firstScaleRow * width;
  uint32_t *starts = words + layout.firstStartRow * width;
  for (int64_t first = 0; first < layout.depth; first += layout.blockLength) {
    int64_t count = std::min(layout.blockLength, layout.depth - first);
    int64_t block = first / layout.blockLength;
    for (int64_t column : llvm::seq(width)) {
      const float *values = panel + first * width + column;
      double scale = isInteger ? getScale(values, count, width, format) : 1;
      double inverse = 1 / scale;
      int32_t offsets[2] = {};
      for (int64_t row = 0, word = first / layout.entriesPerWord; row < count;
           ++word) {
        for (int64_t shift = 0; shift < 32 && row < count;
             shift += bits, ++row) {
          float value = values[row * width];
          // Under an infinite scale, only the infinities count, by their signs.
          int32_t entry =
              !isInteger ? roundFactorToBF16(value)
              : std::isfinite(scale)
                  ? int32_t(value * inverse + std::copysign(0.5, value))
                  : (value > FLT_MAX) - (value < -FLT_MAX);
          if (hasBytes)
            offsets[getSumIndex(hasShortSums, row)] -= kByteOffset * entry;
          words[word * width + column] |=
              (entry & llvm::maskTrailingOnes<uint32_t>(bits)) << shift;
        }
      }
      if (isInteger)
        scales[block * width + column] = llvm::bit_cast<uint32_t>(float(scale));
      if (hasBytes)
        starts[block * width + column] =
            hasShortSums ? uint16_t(offsets[0]) | uint32_t(offsets[1]) << 16
                         : offsets[0];
    }
  }
}

void PanelLayout::pack(ArrayRef<float> panels, uint32_t *target) const {
  for (; !panels.empty(); panels = panels.drop_front(depth * width)) {
    packPanel(*this, panels.data(), target);
    target += rows * width;
  }
}
