//===- NarrowPanels.cpp - Weights in a narrow format ----------------------===//

#include "NarrowPanels.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"

#include <cfloat>
#include <cmath>

using namespace mlir;
using namespace mlir::vitattn;
using exec::NumberFormat;

/// Returns what one unit stands for, in a block's column. It is infinite or NaN
/// if an entry is.
static double getScale(const float *column, int64_t count, int64_t stride,
                       NumberFormat format) {
  double largest = NumberFormat::kMinMagnitude, largestPair = 0, squares = 0;
  for (int64_t row : llvm::seq(count)) {
    double value = column[row * stride];
    largest = std::max(largest, std::abs(value));
    squares += value * value;
    if (row % 2 == 1)
      largestPair = std::max(
          largestPair, std::abs(value) + std::abs(column[(row - 1) * stride]));
  }
  if (!std::isfinite(squares))
    return squares;
  // Rounding may add 1 to a pair.
  if (format.isI8())
    return std::max(largest, largestPair) / (NumberFormat::kMaxI8Pair - 1);
  return std::max(largest / format.getMaxEntry(),
                  std::sqrt(squares) / format.getMaxNorm());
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
      int32_t sum = 0;
      for (int64_t row = 0, word = first / group; row < count; ++word) {
        for (int64_t shift = 0; shift < 32 && row < count;
             shift += bits, ++row) {
          float value = values[row * width];
          // Under an infinite scale, only the infinities count, by their signs.
          int32_t entry =
              !format.isInteger() ? roundToBF16(value)
              : std::isfinite(scale)
                  ? int32_t(value * inverse + std::copysign(0.5, value))
                  : (value > FLT_MAX) - (value < -FLT_MAX);
          sum += entry;
          words[word * width + column] |=
              (entry & llvm::maskTrailingOnes<uint32_t>(bits)) << shift;
        }
      }
      if (format.isInteger())
        scales[block * width + column] = llvm::bit_cast<uint32_t>(float(scale));
      if (format.isI8())
        starts[block * width + column] = -NumberFormat::kI8Offset * sum;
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
