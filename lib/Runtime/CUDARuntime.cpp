//===- CUDARuntime.cpp - The C interface of a model for a GPU -------------===//
//
// This file is built to bitcode and linked into every such model. A call only
// adds work to the caller's stream, and any memory that it needs beyond the
// context's own comes and goes in that stream's order. It therefore never
// waits, and a CUDA graph can capture it.
//
//===----------------------------------------------------------------------===//

#include "Model.h"

#include "vitattn/Runtime/CUDADriver.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

using namespace mlir::vitattn;
using namespace mlir::vitattn::runtime;
using cuda::Address;
using cuda::Handle;
using cuda::toStatus;

/// What kernels assume of a tensor, and what the workspace's parts start at.
static constexpr size_t kTensorAlignment = 16, kPartAlignment = 256;

namespace {
struct Context {
  cuda::Driver driver;
  int device = 0;
  Handle primary = nullptr, module = nullptr, pool = nullptr;
  Handle *kernels = nullptr;
  Address weights = 0;
  /// For a model of fixed sizes, on aligned tensors.
  Address workspace = 0;
  size_t capacity = 0;
};

/// One call. After the first failure it launches nothing more.
struct Launcher {
  const Context &context;
  Handle stream;
  int status = Success;
};
} // namespace

// What the compiler generates besides Model.h.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
extern const char vitattn_model_ptx[];
/// The compute capabilities that can run it, times ten.
extern const int64_t vitattn_model_lowest_capability,
    vitattn_model_highest_capability;
extern const int64_t vitattn_model_input_count, vitattn_model_kernel_count;
/// For each kernel: its name and a null character, and its shared memory.
extern const char vitattn_model_kernel_names[];
extern const int64_t vitattn_model_shared_bytes[];

int64_t vitattn_model_buffer_bytes(const int64_t *sizes);
int64_t vitattn_model_tensor_bytes(const int64_t *sizes, int64_t index);
/// Calls `vitattn_launch` once for each dispatch, in order.
void vitattn_model_launch(void *const *tensors, const int64_t *sizes,
                          void *buffers, void *weights, void *launcher);
}
// NOLINTEND(readability-identifier-naming)

/// Returns from the function if a driver call fails.
#define TRY(call)                                                              \
  if (int result = (call))                                                     \
  return toStatus(result)

/// Runs `action` with the device's primary context current, as the CUDA runtime
/// library would have it, and then restores the caller's. In the usual capture
/// mode, to allocate or free would fail while any thread captures a graph, and
/// would spoil that graph.
template <typename Action>
static int onDevice(const Context &context, Action action) {
  const cuda::Driver &driver = context.driver;
  TRY(driver.pushContext(context.primary));
  int mode = cuda::kRelaxedCapture;
  int relaxed = driver.exchangeCaptureMode(&mode);
  int status = action();
  int restored = relaxed == 0 ? driver.exchangeCaptureMode(&mode) : relaxed;
  Handle previous = nullptr;
  int popped = driver.popContext(&previous);
  return status == Success ? toStatus(restored ? restored : popped) : status;
}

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
  launcher.status = toStatus(launcher.context.driver.encodeTensorMap(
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
    launcher.status = toStatus(launcher.context.driver.launch(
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
  const cuda::Driver &driver = context.driver;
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
  return onDevice(context, [&] {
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
  return onDevice(context, [&]() -> int {
    if (bytes <= context.capacity)
      return enqueue(context, context.workspace, tensors, sizes, stream);
    if (!context.pool)
      return DriverError + cuda::kErrorNotSupported;
    Address workspace = 0;
    TRY(context.driver.allocateAsync(&workspace, bytes, context.pool, stream));
    int status = enqueue(context, workspace, tensors, sizes, stream);
    int freed = toStatus(context.driver.freeAsync(workspace, stream));
    return status == Success ? freed : status;
  });
}

static int openDevice(Context &context, int ordinal) {
  cuda::Driver &driver = context.driver;
  if (!driver.load())
    return NoDriver;
  TRY(driver.init(0));
  TRY(driver.getDevice(&context.device, ordinal));
  int major = 0, minor = 0;
  TRY(driver.getDeviceAttribute(&major, cuda::kComputeCapabilityMajor,
                                context.device));
  TRY(driver.getDeviceAttribute(&minor, cuda::kComputeCapabilityMinor,
                                context.device));
  int capability = 10 * major + minor;
  if (capability < vitattn_model_lowest_capability ||
      capability > vitattn_model_highest_capability)
    return WrongGPU;
  return toStatus(driver.retainContext(&context.primary, context.device));
}

static int loadKernels(Context &context) {
  const cuda::Driver &driver = context.driver;
  context.kernels = static_cast<Handle *>(
      std::calloc(vitattn_model_kernel_count, sizeof(Handle)));
  if (!context.kernels)
    return OutOfMemory;
  TRY(driver.loadModule(&context.module, vitattn_model_ptx));
  const char *name = vitattn_model_kernel_names;
  for (int64_t index = 0; index < vitattn_model_kernel_count; ++index) {
    TRY(driver.getFunction(&context.kernels[index], context.module, name));
    TRY(driver.setFunctionAttribute(context.kernels[index],
                                    cuda::kMaxDynamicSharedBytes,
                                    int(vitattn_model_shared_bytes[index])));
    name += std::strlen(name) + 1;
  }
  return Success;
}

static int reserveMemory(Context &context, const void *weights) {
  const cuda::Driver &driver = context.driver;
  if (vitattn_model_weight_bytes > 0) {
    TRY(driver.allocate(&context.weights, vitattn_model_weight_bytes));
    TRY(driver.upload(context.weights, weights, vitattn_model_weight_bytes));
    // The copy may still be on its way, and the caller's stream may not wait.
    TRY(driver.synchronize(nullptr));
  }
  if (size_t bytes = 0;
      vitattn_model_size_count == 0 &&
      vitattn_api_workspace_bytes(nullptr, nullptr, &bytes) == Success) {
    TRY(driver.allocate(&context.workspace, bytes));
    context.capacity = bytes;
  }
  int hasPools = 0;
  TRY(driver.getDeviceAttribute(&hasPools, cuda::kMemoryPoolsSupported,
                                context.device));
  if (!hasPools)
    return Success;
  // Unlike the device's own pool, this one keeps its memory between calls.
  cuda::PoolProperties properties{.device = context.device};
  uint64_t keep = UINT64_MAX;
  TRY(driver.createPool(&context.pool, &properties));
  return toStatus(driver.setPoolAttribute(context.pool,
                                          cuda::kPoolReleaseThreshold, &keep));
}

extern "C" void vitattn_api_destroy(void *handle) {
  auto *context = static_cast<Context *>(handle);
  if (!context)
    return;
  const cuda::Driver &driver = context->driver;
  if (context->primary) {
    onDevice(*context, [&] {
      for (Address memory : {context->weights, context->workspace})
        if (memory)
          driver.free(memory);
      if (context->pool)
        driver.destroyPool(context->pool);
      if (context->module)
        driver.unloadModule(context->module);
      return Success;
    });
    driver.releaseContext(context->device);
  }
  std::free(static_cast<void *>(context->kernels));
  std::free(context);
}

extern "C" int vitattn_api_create_from_file(int device, const char *weightsPath,
                                            void **handle) {
  if (handle)
    *handle = nullptr;
  if (!handle || !weightsPath)
    return NullPointer;
  void *memory = std::malloc(sizeof(Context)), *file = nullptr;
  if (!memory)
    return OutOfMemory;
  auto &context = *new (memory) Context;
  int status = openDevice(context, device);
  if (status == Success && getWeightFileBytes() > 0)
    status = readWeightFile(weightsPath, file);
  if (status == Success)
    status = onDevice(context, [&] {
      if (int loaded = loadKernels(context))
        return loaded;
      return reserveMemory(context,
                           file ? skipHeader(file) : vitattn_model_weights);
    });
  std::free(file);
  if (status == Success)
    *handle = &context;
  else
    vitattn_api_destroy(&context);
  return status;
}

extern "C" int vitattn_api_create(int device, void **handle) {
  return vitattn_api_create_from_file(device, vitattn_model_file_name, handle);
}

extern "C" const char *vitattn_api_status_text(int status) {
  switch (status) {
  case NoDriver:
    return "cannot load NVIDIA's driver, libcuda.so.1; install one for CUDA 12 "
           "or later";
  case NoDevice:
    return "there is no such GPU; check the device's number and "
           "CUDA_VISIBLE_DEVICES";
  case WrongGPU:
    return "this GPU cannot run the model; --gpu=sm_90a needs an H100 or H200, "
           "and --gpu=sm_80 needs Ampere or later";
  case SmallWorkspace:
    return "the workspace is smaller than workspace_bytes gives for these "
           "tensors and sizes";
  case DriverError + cuda::kErrorIllegalAddress:
    return "a kernel reached outside its memory; check that every tensor is on "
           "the GPU and of the right size";
  case DriverError + cuda::kErrorJITNotFound:
  case DriverError + cuda::kErrorJITDisabled:
    return "the CUDA driver cannot compile PTX; install its "
           "libnvidia-ptxjitcompiler, and unset CUDA_DISABLE_PTX_JIT and "
           "CUDA_DISABLE_JIT";
  case DriverError + cuda::kErrorNotSupported:
    return "this GPU lacks something that the call needs; if that is memory "
           "pools, pass your own workspace to execute";
  case DriverError + cuda::kErrorDriverMismatch:
  case DriverError + cuda::kErrorCompatNotSupported:
    return "libcuda.so.1 does not match NVIDIA's kernel module or this GPU; "
           "restart after a driver update, or remove cuda-compat from the "
           "library path";
  default:
    return status > DriverError ? "the CUDA driver reported an error; the "
                                  "status less 1000 is its CUresult"
                                : getCommonStatusText(status);
  }
}

// NOLINTEND(readability-identifier-naming)
