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

/// How a depth is cut into words and blocks.
struct DepthLayout {
  DepthLayout(FormatAttr format, int64_t depth);

  FormatAttr format;
  int64_t depth;
  int64_t entriesPerWord, words;
  /// A format of floats has one block, and no scales.
  int64_t blockLength, scales;
};

/// The left factor. A row is its words, with room for whole vectors, and then
/// two scales for each block. A linear's rows are followed by as many again,
/// which hold the words of the second terms.
///
///            | words of block 0 | words of block 1 | pad | s0 t0 s1 t1 |
///   row 0    |                  |                  |     |             |
///   row 1    |                  |                  |     |             |
///
/// `s` is the first term's scale. `t` is the second's, or 0 if there is none.
struct RowLayout : DepthLayout {
  RowLayout(FormatAttr format, int64_t depth);

  /// Returns the bytes of a linear's whole left factor.
  Extent getBytes(const Extent &rows) const {
    return rows * (stride * kWordBytes * (format.isInteger() ? 2 : 1));
  }

  int64_t firstScale, stride;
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
/// Only bytes have starts. They cancel `kByteOffset` in the left factor.
struct PanelLayout : DepthLayout {
  PanelLayout(FormatAttr format, int64_t depth, int64_t width);

  ExtentSum getBytes(const Extent &columns) const {
    return getSizeOfParts(columns, width, rows * width * kWordBytes);
  }
  /// Converts f32 panels of this width into zeroed memory at `target`.
  void pack(ArrayRef<float> panels, uint32_t *target) const;

  int64_t width, firstScaleRow, firstStartRow, rows;
};

/// One head's keys and values are blocks of `keysPerBlock`, one after the
/// other. Each block, and each row of values, starts at a cache line:
///
///   0                 one row with the scale of each column of values
///   valueStride       a row of words for each pair of keys' values
///   firstMagnitude    for each key, what its values were divided by
///   firstKey          each key, as `keys` lays out a row
struct HeadLayout {
  HeadLayout(FormatAttr format, int64_t keysPerBlock, int64_t keyDepth,
             int64_t valueDepth);

  ExtentSum getBytes(const Extent &keyCount) const {
    return getSizeOfParts(keyCount, keysPerBlock, blockWords * kWordBytes);
  }

  RowLayout keys;
  int64_t keysPerBlock, valueDepth;
  int64_t valueStride, firstMagnitude, firstKey, blockWords;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_CONVERSION_EXECTOCPU_FORMATS_LAYOUTS_H
