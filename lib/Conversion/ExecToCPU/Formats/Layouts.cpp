//===- Layouts.cpp - Where a CPU's quantized factors lie ------------------===//

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;
using llvm::divideCeilSigned;

static int64_t alignUp(int64_t count, int64_t unit) {
  return divideCeilSigned(count, unit) * unit;
}

DepthLayout::DepthLayout(FormatAttr format, int64_t depth)
    : format(format), depth(depth),
      paddedDepth(alignUp(depth, std::max<int64_t>(format.getRotation(), 1))),
      entriesPerWord(32 / format.getEntryBits()),
      words(divideCeilSigned(paddedDepth, entriesPerWord)),
      blockLength(format.isInteger() ? format.getBlock() : kMaxElementCount),
      scales(format.isInteger() ? divideCeilSigned(depth, blockLength) : 0) {}

RowLayout::RowLayout(FormatAttr format, int64_t depth)
    : DepthLayout(format, depth), wordsPerScale(format.getPaired() ? 4 : 2),
      firstScale(alignUp(paddedDepth, kLineWords) / entriesPerWord),
      stride(firstScale + wordsPerScale * scales) {}

PanelLayout::PanelLayout(FormatAttr format, int64_t depth, int64_t width)
    : DepthLayout(format, depth), width(width), firstScaleRow(words),
      firstStartRow(firstScaleRow + scales),
      rows(firstStartRow + (hasStarts() ? scales : 0)) {}

HeadLayout::HeadLayout(FormatAttr format, int64_t keysPerBlock,
                       int64_t keyDepth, int64_t valueDepth)
    : keys(format, keyDepth), keysPerBlock(keysPerBlock),
      valueDepth(valueDepth), valueStride(alignUp(valueDepth, kLineWords)),
      keyStride(alignUp(keysPerBlock, kLineWords)),
      firstMagnitude((2 + keysPerBlock / keys.entriesPerWord) * valueStride),
      firstShare(firstMagnitude + keyStride),
      firstScale(firstShare + keyStride), firstStart(firstScale + keyStride),
      firstDirection(firstStart + keyStride),
      firstKey(firstDirection + alignUp(keyDepth, kLineWords)),
      blockWords(firstKey + keys.words * keyStride) {}
