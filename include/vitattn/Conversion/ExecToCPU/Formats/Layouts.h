//===- Layouts.h - Where a CPU's quantized factors lie ----------*- C++ -*-===//
//
// A CPU multiplies 32-bit words, each of which holds entries that are adjacent
// in the depth. The planner, the packer of weights and the emitters all take
// their offsets from here. Offsets count words; a scale is one word of f32.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_CONVERSION_EXECTOCPU_FORMATS_LAYOUTS_H
#define VITATTN_CONVERSION_EXECTOCPU_FORMATS_LAYOUTS_H

#include "vitattn/Dialect/Exec/IR/Exec.h"

namespace mlir::vitattn::cpu {

using exec::FormatAttr;

/// Smaller magnitudes are scaled as if they were this, so that no scale is
/// subnormal and no factor infinite.
inline constexpr float kMinMagnitude = 0x1p-100F;
/// The unsigned left factor of a product of bytes is its value plus this.
inline constexpr int32_t kByteOffset = 128;
inline constexpr int64_t kWordBytes = 4;
/// The words in a cache line, which is also the most lanes that a vector has.
inline constexpr int64_t kLineWords = exec::kBufferAlignment / kWordBytes;

/// In a paired format, a block's words are three equal parts and a short rest.
/// Each word of the first part is paired with the same word of the second:
///
///   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
///
/// The last two terms belong to a row and to a column, and start the sum. Since
/// `a1 + b0` is the signed factor, bytes of `a1` have no `kByteOffset`.
///
/// Returns the words in a part, which holds whole vectors of entries.
template <typename Count>
Count getPairedWords(FormatAttr format, Count blockWords) {
  int64_t unit = 16 * format.getEntryBits() / 32;
  return blockWords / (3 * unit) * unit;
}

/// How a depth is cut into words and blocks.
struct DepthLayout {
  DepthLayout(FormatAttr format, int64_t depth);

  FormatAttr format;
  /// The second is padded with zeros to whole runs of a rotation.
  int64_t depth, paddedDepth;
  int64_t entriesPerWord, words;
  /// A format of floats has one block, and no scales.
  int64_t blockLength, scales;
};

/// The left factor. A row is its words, with room for whole vectors, and then
/// two scales for each block. The rows are followed by as many again, which
/// hold the words of the second terms.
///
///            | words of block 0 | words of block 1 | pad | s0 t0 s1 t1 |
///   row 0    |                  |                  |     |             |
///   row 1    |                  |                  |     |             |
///
/// `s` is the first term's scale. `t` is the second's as a share of that, or 0
/// if there is none. In a paired format, each `s t` is followed by the two
/// terms' starts.
struct RowLayout : DepthLayout {
  RowLayout(FormatAttr format, int64_t depth);

  /// Returns the bytes of a linear's whole left factor.
  Extent getBytes(const Extent &rows) const {
    return rows * (stride * kWordBytes * (format.isInteger() ? 2 : 1));
  }

  /// Returns how many rows to convert together. Short blocks need several, to
  /// overlap their reductions, and long ones should stay in L1.
  int64_t getRowsAtOnce() const {
    return format.getRotation() > 0 && std::min(blockLength, depth) > 256 ? 1
                                                                          : 8;
  }

  int64_t wordsPerScale, firstScale, stride;
};

/// The right factor is panels of `width` columns, one after the other. The last
/// is padded with zeros. A panel has a word for each column in each row:
///
///                    | column 0 | column 1 | ... | column width-1 |
///   row 0            | entries 0 to entriesPerWord - 1 of each    |
///   ...              |                                            |
///   firstScaleRow    | each column's scale in block 0             |
///   ...              |                                            |
///   firstStartRow    | what each sum starts from in block 0       |
///   ...              |                                            |
///
/// Starts cancel `kByteOffset` in the left factor, and the products within
/// pairs. Formats with neither have none.
struct PanelLayout : DepthLayout {
  PanelLayout(FormatAttr format, int64_t depth, int64_t width);

  ExtentSum getBytes(const Extent &columns) const {
    return getSizeOfParts(columns, width, rows * width * kWordBytes);
  }
  bool hasStarts() const { return format.hasBytes() || format.getPaired(); }

  /// Returns the balance, as `exec.constant` has it, of f32 panels of this
  /// width.
  std::vector<float> findBalance(ArrayRef<float> panels) const;
  /// Divides their rows by `balance`, and converts them into zeroed memory.
  void pack(ArrayRef<float> panels, ArrayRef<float> balance,
            uint32_t *target) const;

  int64_t width, firstScaleRow, firstStartRow, rows;
};

/// One head's keys and values are blocks of `keysPerBlock`, one after the
/// other. Each block, and each row of values, starts at a cache line:
///
///   0                 one row with the scale of each column of values
///   valueStride       one row with each column's start, if paired
///   2 * valueStride   the values, in rows of words that each span 2 or 4 keys
///   firstMagnitude    for each key, what its values were divided by
///   firstShare        for each key, how far it goes in the common direction
///   firstScale        for each key, the scale of its rest
///   firstStart        for each key, what its sums start from, if paired
///   firstDirection    that direction, in f32
///   firstKey          the rests, in rows of words with a column for each key
struct HeadLayout {
  HeadLayout(FormatAttr format, int64_t keysPerBlock, int64_t keyDepth,
             int64_t valueDepth);

  ExtentSum getBytes(const Extent &keyCount) const {
    return getSizeOfParts(keyCount, keysPerBlock, blockWords * kWordBytes);
  }

  DepthLayout keys;
  int64_t keysPerBlock, valueDepth;
  int64_t valueStride, keyStride, firstMagnitude, firstShare, firstScale,
      firstStart, firstDirection, firstKey, blockWords;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_CONVERSION_EXECTOCPU_FORMATS_LAYOUTS_H
