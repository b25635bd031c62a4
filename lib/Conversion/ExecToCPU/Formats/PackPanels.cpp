//===- PackPanels.cpp - Weights in a format -------------------------------===//

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

#include "vitattn/Dialect/VitAttn/IR/Halves.h"

#include <cfloat>
#include <cmath>
#include <random>

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

/// Returns which of a word's sums the entry in a block's `row` goes into.
static int64_t getSumIndex(bool hasShortSums, int64_t row) {
  return hasShortSums ? row / 2 % 2 : 0;
}

/// Returns what one unit stands for, in a block's column. It is infinite or NaN
/// if an entry is.
static double getScale(const double *column, int64_t count, int64_t stride,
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

/// Under an infinite scale, only the infinities count, by their signs.
static void roundToEntries(const double *column, int64_t stride, double scale,
                           MutableArrayRef<int32_t> entries) {
  double inverse = 1 / scale;
  bool isFinite = std::isfinite(scale);
  for (int32_t &entry : entries) {
    double value = *column;
    entry = isFinite ? int32_t(value * inverse + std::copysign(0.5, value))
                     : (value > DBL_MAX) - (value < -DBL_MAX);
    column += stride;
  }
}

/// Returns the word that the sums of a block's column start from.
static uint32_t getStart(const PanelLayout &layout, ArrayRef<int32_t> entries) {
  FormatAttr format = layout.format;
  int64_t words =
      llvm::divideCeilSigned(llvm::size(entries), layout.entriesPerWord);
  int64_t part = format.getPaired()
                     ? getPairedWords(format, words) * layout.entriesPerWord
                     : 0;
  bool hasShortSums = format.hasShortSums();
  uint32_t starts[2] = {};
  for (int64_t row : llvm::seq(part))
    starts[0] -= entries[row] * entries[row + part];
  if (format.hasBytes())
    for (int64_t row : llvm::seq(llvm::size(entries)))
      if (row < part || row >= 2 * part)
        starts[getSumIndex(hasShortSums, row)] -= kByteOffset * entries[row];
  return hasShortSums ? uint16_t(starts[0]) | starts[1] << 16 : starts[0];
}

static void packPanel(const PanelLayout &layout, const double *panel,
                      uint32_t *words) {
  FormatAttr format = layout.format;
  int64_t width = layout.width, bits = format.getEntryBits();
  auto mask = llvm::maskTrailingOnes<uint32_t>(bits);
  std::vector<int32_t> entries;
  for (int64_t first = 0; first < layout.paddedDepth;
       first += layout.blockLength) {
    entries.resize(std::min(layout.blockLength, layout.paddedDepth - first));
    int64_t block = first / layout.blockLength;
    for (int64_t column : llvm::seq(width)) {
      const double *values = panel + first * width + column;
      auto at = [&](int64_t row) -> uint32_t & {
        return words[row * width + column];
      };
      if (format.isInteger()) {
        double scale = getScale(values, llvm::size(entries), width, format);
        roundToEntries(values, width, scale, entries);
        at(layout.firstScaleRow + block) =
            llvm::bit_cast<uint32_t>(float(scale));
      } else {
        for (auto [row, entry] : llvm::enumerate(entries))
          entry = roundFactorToBF16(float(values[row * width]));
      }
      if (layout.hasStarts())
        at(layout.firstStartRow + block) = getStart(layout, entries);
      uint64_t bit = first * bits;
      for (int32_t entry : entries) {
        at(int64_t(bit / 32)) |= (entry & mask) << bit % 32;
        bit += bits;
      }
    }
  }
}

/// The Hadamard transform of each `run` rows. Applied twice, it multiplies by
/// `run`.
static void rotateRows(MutableArrayRef<double> panel, int64_t width,
                       int64_t run) {
  for (int64_t half = width; half < run * width; half *= 2)
    for (double *pairs = panel.begin(); pairs != panel.end(); pairs += 2 * half)
      for (int64_t index = 0; index < half; ++index) {
        double low = pairs[index], high = pairs[index + half];
        pairs[index] = low + high;
        pairs[index + half] = low - high;
      }
}

void PanelLayout::pack(ArrayRef<float> panels, ArrayRef<float> balance,
                       uint32_t *target) const {
  int64_t run = std::max<int64_t>(format.getRotation(), 1);
  std::vector<double> panel(paddedDepth * width);
  for (; !panels.empty(); panels = panels.drop_front(depth * width)) {
    for (int64_t row : llvm::seq(depth)) {
      double factor = balance[row] == 0 ? 0 : 1 / (double(run) * balance[row]);
      for (int64_t index = row * width; index < (row + 1) * width; ++index)
        panel[index] = panels[index] * factor;
    }
    std::fill(panel.begin() + depth * width, panel.end(), 0);
    rotateRows(panel, width, run);
    packPanel(*this, panel.data(), target);
    target += rows * width;
  }
}

// Each column has its own scale, so each counts alike, however small it is.
std::vector<float> PanelLayout::findBalance(ArrayRef<float> panels) const {
  // A weight that is not finite counts as the largest that is.
  auto square = [](float weight) {
    double size = std::abs(weight) < FLT_MAX ? weight : FLT_MAX;
    return size * size;
  };
  std::vector<double> shares(depth), columns(width);
  for (; !panels.empty(); panels = panels.drop_front(depth * width)) {
    llvm::fill(columns, DBL_MIN);
    for (int64_t row : llvm::seq(depth))
      for (int64_t column = 0; column < width; ++column)
        columns[column] += square(panels[row * width + column]);
    for (double &total : columns)
      total = 1 / total;
    for (int64_t row : llvm::seq(depth)) {
      double share = 0;
      for (int64_t column = 0; column < width; ++column)
        share += square(panels[row * width + column]) * columns[column];
      shares[row] += share;
    }
  }

  // No input overflows, even in a rotation, and none that counts underflows.
  constexpr double kLeastFactor = 0x1p-30;
  double largest = *llvm::max_element(shares);
  auto run = double(std::max<int64_t>(format.getRotation(), 1));
  // The signs keep a rotation from gathering a smooth row into a few entries.
  std::mt19937 signs; // NOLINT(bugprone-random-generator-seed)
  std::vector<float> balance;
  for (double share : shares) {
    double factor =
        share == 0 ? 0 : std::max(std::sqrt(share / largest), kLeastFactor);
    balance.push_back(float((signs() % 2 ? factor : -factor) / run));
  }
  return balance;
}
