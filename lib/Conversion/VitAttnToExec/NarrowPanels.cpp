//===- NarrowPanels.cpp - Weights in a narrow format ----------------------===//

#include "NarrowPanels.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"

#include <cfloat>
#include <cmath>

using namespace mlir;
using namespace mlir::vitattn;
using exec::NumberFormat;

/// Returns which of a word's sums the entry in a block's `row` goes into.
static int64_t getSumIndex(NumberFormat format, int64_t row) {
  return format.hasShortSums() ? row / 2 % 2 : 0;
}

/// Returns what one unit stands for, in a block's column. It is infinite or NaN
/// if an entry is.
static double getScale(const float *column, int64_t count, int64_t stride,
                       NumberFormat format) {
  double largest = NumberFormat::kMinMagnitude, squares[2] = {};
  for (int64_t row : llvm::seq(count)) {
    double value = column[row * stride];
    largest = std::max(largest, std::abs(value));
    squares[getSumIndex(format, row)] += value * value;
    // `pmaddubsw` saturates a pair's products with two unsigned bytes, unless
    // the pair adds up to at most 128. Rounding may add 1 to that.
    if (format.hasShortSums() && row % 2 == 1)
      largest = std::max(largest, std::abs(value + column[(row - 1) * stride]));
  }
  if (double total = squares[0] + squares[1]; !std::isfinite(total))
    return total;
  return std::max(largest / format.getMaxEntry(),
                  std::sqrt(*llvm::max_element(squares)) / format.getMaxNorm());
}

static void narrowPanel(const float *panel, int64_t depth, int64_t width,
                        NumberFormat format, uint32_t *words) {
  int64_t group = format.getGroup(), bits = format.getBits();
  uint32_t *scales = words + format.getWords(depth) * width;
  uint32_t *starts = scales + format.getScales(depth) * width;
  for (int64_t first = 0; first < depth; first += format.getBlock()) {
    int64_t count = std::min(format.getBlock(), depth - first);
    int64_t block = first / format.getBlock();
    for (int64_t column : llvm::seq(width)) {
      const float *values = panel + first * width + column;
      double scale =
          format.isInteger() ? getScale(values, count, width, format) : 1;
      double inverse = 1 / scale;
      int32_t offsets[2] = {};
      for (int64_t row = 0, word = first / group; row < count; ++word) {
        for (int64_t shift = 0; shift < 32 && row < count;
             shift += bits, ++row) {
          float value = values[row * width];
          // Under an infinite scale, only the infinities count, by their signs.
          int32_t entry =
              !format.isInteger() ? roundFactorToBF16(value)
              : std::isfinite(scale)
                  ? int32_t(value * inverse + std::copysign(0.5, value))
                  : (value > FLT_MAX) - (value < -FLT_MAX);
          if (format.hasBytes())
            offsets[getSumIndex(format, row)] -=
                NumberFormat::kByteOffset * entry;
          words[word * width + column] |=
              (entry & llvm::maskTrailingOnes<uint32_t>(bits)) << shift;
        }
      }
      if (format.isInteger())
        scales[block * width + column] = llvm::bit_cast<uint32_t>(float(scale));
      if (format.hasBytes())
        starts[block * width + column] =
            format.hasShortSums()
                ? uint16_t(offsets[0]) | uint32_t(offsets[1]) << 16
                : offsets[0];
    }
  }
}

void vitattn::narrowPanels(ArrayRef<float> panels, int64_t depth, int64_t width,
                           NumberFormat format, uint32_t *target) {
  for (; !panels.empty(); panels = panels.drop_front(depth * width)) {
    narrowPanel(panels.data(), depth, width, format, target);
    target += format.getPanelRows(depth) * width;
  }
}
