//===- cuda-header.cpp - CUDADriver.h against cuda.h ----------------------===//

#include "vitattn/Runtime/CUDADriver.h"

#include <cuda.h>
#include <type_traits>

using namespace mlir::vitattn::cuda;

static_assert(kErrorOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(kErrorStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(kErrorNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kErrorInvalidDevice == CUDA_ERROR_INVALID_DEVICE);
static_assert(kErrorUnsupportedPTXVersion ==
              CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(kErrorIllegalAddress == CUDA_ERROR_ILLEGAL_ADDRESS);
static_assert(kErrorJITNotFound == CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
static_assert(kErrorJITDisabled == CUDA_ERROR_JIT_COMPILATION_DISABLED);
static_assert(kErrorNotSupported == CUDA_ERROR_NOT_SUPPORTED);
static_assert(kErrorDriverMismatch == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
static_assert(kErrorCompatNotSupported ==
              CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
static_assert(kMemoryPoolsSupported ==
              CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
static_assert(kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(kComputeCapabilityMajor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kComputeCapabilityMinor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kMaxDynamicSharedBytes ==
              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(kPoolReleaseThreshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(kTensorMapUInt16 == CU_TENSOR_MAP_DATA_TYPE_UINT16);
static_assert(kTensorMapUInt32 == CU_TENSOR_MAP_DATA_TYPE_UINT32);
static_assert(kTensorMapPromote128 == CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
static_assert(CU_TENSOR_MAP_SWIZZLE_32B == 1 &&
              CU_TENSOR_MAP_SWIZZLE_64B == 2 &&
              CU_TENSOR_MAP_SWIZZLE_128B == 3);

static_assert(sizeof(TensorMap) == sizeof(CUtensorMap));
static_assert(alignof(TensorMap) >= alignof(CUtensorMap));
static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(PoolProperties, device) ==
              offsetof(CUmemPoolProps, location.id));
static_assert(PoolProperties().allocationType == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(PoolProperties().locationType == CU_MEM_LOCATION_TYPE_DEVICE);

/// Returns true if both functions' parameters are passed alike.
template <typename... Ours, typename... Theirs>
static constexpr bool agree(int (*)(Ours...), CUresult (*)(Theirs...)) {
  return ((sizeof(Ours) == sizeof(Theirs) &&
           std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>) &&
          ...);
}

// cuda.h renames a function whose current symbol has a suffix.
#define QUOTE(text) #text
#define EXPAND_AND_QUOTE(text) QUOTE(text)
#define CUDA_FUNCTION(member, symbol, ...)                                     \
  static_assert(agree(Driver().member, &(symbol)));                            \
  static_assert(sizeof(#symbol) == sizeof(EXPAND_AND_QUOTE(symbol)));
#include "vitattn/Runtime/CUDADriver.def"
