//===- TensorMap.cpp - cuTensorMapEncodeTiled -----------------------------===//

#include "TensorMap.h"

#include "Device.h"

#include <cstring>

using namespace mlir::vitattn::emulator;

/// By `CUtensorMapDataType`, without the packed types that need sm_100.
static constexpr uint8_t kElementBytes[] = {1, 2, 4, 4, 8, 8, 2,
                                            4, 8, 2, 4, 4, 4};
static constexpr int kFirstFloatType = 6, kFirstConvertingType = 10;
static constexpr int kInterleave32 = 2, kSwizzle32 = 1, kSwizzle128 = 3;
static constexpr int kPromote256 = 3, kFillNaN = 1;
/// What the driver asks for. Only since CUDA 13 does its type have more.
static constexpr uintptr_t kMapAlignment = 64;

static_assert(sizeof(TensorLayout) <= sizeof(TensorMap));

template <typename T>
static bool isBetween(T value, uint64_t least, uint64_t most) {
  return uint64_t(value) >= least && uint64_t(value) <= most;
}

Status Device::encodeTensorMap(TensorMap *map, int dataType, uint32_t rank,
                               void *address, const uint64_t *sizes,
                               const uint64_t *strides, const uint32_t *box,
                               const uint32_t *elementStrides, int interleave,
                               int swizzle, int promotion, int fill) {
  if (Status status = checkContext())
    return status;
  if (capability < 90)
    return NotSupported;
  if (!map || !address || !sizes || !strides || !box || !elementStrides ||
      reinterpret_cast<uintptr_t>(map) % kMapAlignment != 0 ||
      !isBetween(dataType, 0, std::size(kElementBytes) - 1) ||
      !isBetween(rank, interleave ? 3 : 1, TensorLayout::kMaxRank) ||
      !isBetween(interleave, 0, kInterleave32) ||
      !isBetween(swizzle, 0, kSwizzle128) ||
      !isBetween(promotion, 0, kPromote256) ||
      !isBetween(fill, 0, dataType >= kFirstFloatType ? kFillNaN : 0) ||
      (interleave == kInterleave32 && swizzle != kSwizzle32))
    return InvalidValue;

  TensorLayout layout;
  layout.rank = rank;
  layout.elementBytes = kElementBytes[dataType];
  layout.swizzleBytes = 16 << swizzle;
  layout.address = reinterpret_cast<uintptr_t>(address);
  unsigned alignment = interleave == kInterleave32 ? 32 : 16;
  for (unsigned axis = 0; axis < rank; ++axis) {
    if (!isBetween(sizes[axis], 1, uint64_t(1) << 32) ||
        !isBetween(box[axis], 1, 256) || !isBetween(elementStrides[axis], 1, 8))
      return InvalidValue;
    uint64_t stride = axis == 0 ? layout.elementBytes : strides[axis - 1];
    if (axis > 0 && (stride % alignment != 0 || stride >> 40))
      return InvalidValue;
    layout.sizes[axis] = sizes[axis];
    layout.strides[axis] = stride;
    layout.box[axis] = box[axis];
    layout.steps[axis] = elementStrides[axis];
  }
  uint64_t rowBytes = uint64_t(box[0]) * layout.elementBytes;
  if (layout.address % alignment != 0 ||
      (!interleave &&
       (rowBytes % 16 != 0 || (swizzle && rowBytes > layout.swizzleBytes))))
    return InvalidValue;
  layout.isPlain = !interleave && !fill && dataType < kFirstConvertingType &&
                   (!swizzle || rowBytes == layout.swizzleBytes);

  *map = {};
  std::memcpy(map, &layout, sizeof(layout));
  return Success;
}
