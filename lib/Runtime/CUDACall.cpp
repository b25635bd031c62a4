//===- CUDACall.cpp - One call of a model on a GPU ------------------------===//
//
// A call only adds work to the caller's stream, and any memory that it needs
// beyond the context's own comes and goes in that stream's order. It therefore
// never waits, and a CUDA graph can capture it.
//
//===----------------------------------------------------------------------===//

#include "CUDAContext.h"
#include "Model.h"

#include <algorithm>

using namespace mlir::vitattn;
using namespace mlir::vitattn::runtime;
using cuda::Address;
using cuda::Context;
using cuda::Handle;
using cuda::toStatus;

/// What kernels assume of a tensor, and what the workspace's parts start at.
static constexpr size_t kTensorAlignment = 16, kPartAlignment = 256;

namespace {
/// One call. After the first failure it launches nothing more.
struct Launcher {
  const Context &context;
  Handle stream;
  int status = Success;
};
} // namespace

static size_t alignPart(size_t bytes) {
  return (bytes + kPartAlignment - 1) / kPartAlignment * kPartAlignment;
}

static bool isAligned(const void *tensor) {
  return cuda::toAddress(tensor) % kTensorAlignment == 0;
}

//===----------------------------------------------------------------------===//
// For the generated code
//===----------------------------------------------------------------------===//

// NOLINTBEGIN(readability-identifier-naming)

/// Sizes and strides go innermost first; the strides are in bytes.
extern "C" void vitattn_encode_tensor_map(void *self, cuda::TensorMap *map,
                                          void *address, int64_t rank,
                                          const uint64_t *sizes,
                                          const uint64_t *strides,
                                          int64_t boxColumns, int64_t boxRows) {
  auto &launcher = *static_cast<Launcher *>(self);
  // A kernel's coordinates have 32 bits.
  if (launcher.status == Success &&
      *std::max_element(sizes, sizes + rank) > INT32_MAX)
    launcher.status = BadSize;
  if (launcher.status != Success)
    return;
  const uint32_t box[] = {uint32_t(boxColumns), uint32_t(boxRows), 1, 1, 1};
  const uint32_t everyElement[] = {1, 1, 1, 1, 1};
  // Swizzles of 32, 64 and 128 bytes are numbered 1, 2 and 3.
  int swizzle = std::countr_zero(boxColumns * strides[0] / kTensorAlignment);
  launcher.status = toStatus(launcher.context.device.driver.encodeTensorMap(
      map,
      strides[0] == sizeof(uint16_t) ? cuda::kTensorMapUInt16
                                     : cuda::kTensorMapUInt32,
      rank, address, sizes, strides + 1, box, everyElement, /*interleave=*/0,
      swizzle, cuda::kTensorMapPromote128, /*fill=*/0));
}

extern "C" void vitattn_launch(void *self, int64_t kernel, int64_t blocks,
                               int64_t threads, void **parameters) {
  auto &launcher = *static_cast<Launcher *>(self);
  if (launcher.status == Success && blocks > INT32_MAX)
    launcher.status = BadSize;
  if (launcher.status == Success)
    launcher.status = toStatus(launcher.context.device.driver.launch(
        launcher.context.kernels[kernel], blocks, 1, 1, threads, 1, 1,
        vitattn_model_shared_bytes[kernel], launcher.stream, parameters,
        /*extra=*/nullptr));
}

//===----------------------------------------------------------------------===//
// With the caller's workspace
//
// It holds the planned buffers, and then a copy of each misaligned tensor.
//===----------------------------------------------------------------------===//

extern "C" int vitattn_api_workspace_bytes(void *const *tensors,
                                           const int64_t *sizes,
                                           size_t *bytes) {
  if (!bytes)
    return NullPointer;
  *bytes = 0;
  if (int status = checkSizes(sizes))
    return status;
  *bytes = kPartAlignment + alignPart(vitattn_model_buffer_bytes(sizes));
  for (int64_t index = 0; tensors && index < vitattn_model_tensor_count;
       ++index)
    if (!isAligned(tensors[index]))
      *bytes += alignPart(vitattn_model_tensor_bytes(sizes, index));
  return Success;
}

static int enqueue(const Context &context, Address workspace,
                   void *const *tensors, const int64_t *sizes, Handle stream) {
  const cuda::Driver &driver = context.device.driver;
  auto *aligned = static_cast<void **>(
      __builtin_alloca(vitattn_model_tensor_count * sizeof(void *)));
  Address buffers = alignPart(workspace);
  Address next = buffers + alignPart(vitattn_model_buffer_bytes(sizes));
  for (int64_t index = 0; index < vitattn_model_tensor_count; ++index) {
    aligned[index] = tensors[index];
    if (isAligned(tensors[index]))
      continue;
    size_t bytes = vitattn_model_tensor_bytes(sizes, index);
    if (index < vitattn_model_input_count)
      TRY(driver.copyAsync(next, cuda::toAddress(tensors[index]), bytes,
                           stream));
    aligned[index] = cuda::toPointer(next);
    next += alignPart(bytes);
  }

  Launcher launcher{context, stream};
  vitattn_model_launch(aligned, sizes, cuda::toPointer(buffers),
                       cuda::toPointer(context.weights), &launcher);
  if (launcher.status != Success)
    return launcher.status;
  for (int64_t index = vitattn_model_input_count;
       index < vitattn_model_tensor_count; ++index)
    if (aligned[index] != tensors[index])
      TRY(driver.copyAsync(cuda::toAddress(tensors[index]),
                           cuda::toAddress(aligned[index]),
                           vitattn_model_tensor_bytes(sizes, index), stream));
  return Success;
}

extern "C" int vitattn_api_execute(const void *handle, void *workspace,
                                   size_t bytes, void *const *tensors,
                                   const int64_t *sizes, Handle stream) {
  if (!handle || !workspace || !areTensors(tensors))
    return NullPointer;
  size_t needed = 0;
  if (int status = vitattn_api_workspace_bytes(tensors, sizes, &needed))
    return status;
  if (bytes < needed)
    return SmallWorkspace;
  const auto &context = *static_cast<const Context *>(handle);
  return context.device.run([&] {
    return enqueue(context, cuda::toAddress(workspace), tensors, sizes, stream);
  });
}

//===----------------------------------------------------------------------===//
// With the context's
//===----------------------------------------------------------------------===//

extern "C" int vitattn_api_run_array(void *handle, void *const *tensors,
                                     const int64_t *sizes, Handle stream) {
  if (!handle || !areTensors(tensors))
    return NullPointer;
  size_t bytes = 0;
  if (int status = vitattn_api_workspace_bytes(tensors, sizes, &bytes))
    return status;
  const auto &context = *static_cast<const Context *>(handle);
  return context.device.run([&]() -> int {
    if (bytes <= context.capacity)
      return enqueue(context, context.workspace, tensors, sizes, stream);
    if (!context.pool)
      return DriverError + cuda::kErrorNotSupported;
    Address workspace = 0;
    TRY(context.device.driver.allocateAsync(&workspace, bytes, context.pool,
                                            stream));
    int status = enqueue(context, workspace, tensors, sizes, stream);
    int freed = toStatus(context.device.driver.freeAsync(workspace, stream));
    return status == Success ? freed : status;
  });
}

// NOLINTEND(readability-identifier-naming)
