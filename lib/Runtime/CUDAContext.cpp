//===- CUDAContext.cpp - Loading a model onto a GPU -----------------------===//
//
// This file and CUDACall.cpp are the C interface of a model for a GPU. They are
// built to bitcode and linked into every such model.
//
//===----------------------------------------------------------------------===//

#include "CUDAContext.h"

#include "Model.h"

#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>

using namespace mlir::vitattn;
using namespace mlir::vitattn::runtime;
using cuda::Context;
using cuda::Handle;
using cuda::toStatus;

static int checkCapability(const cuda::Device &device) {
  int major = 0, minor = 0;
  TRY(device.driver.getDeviceAttribute(&major, cuda::kComputeCapabilityMajor,
                                       device.id));
  TRY(device.driver.getDeviceAttribute(&minor, cuda::kComputeCapabilityMinor,
                                       device.id));
  int capability = 10 * major + minor;
  return capability < vitattn_model_lowest_capability ||
                 capability > vitattn_model_highest_capability
             ? WrongGPU
             : Success;
}

static int loadKernels(Context &context) {
  const cuda::Driver &driver = context.device.driver;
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
  const cuda::Driver &driver = context.device.driver;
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
                                context.device.id));
  if (!hasPools)
    return Success;
  // Unlike the device's own pool, this one keeps its memory between calls.
  cuda::PoolProperties properties{.device = context.device.id};
  uint64_t keep = UINT64_MAX;
  TRY(driver.createPool(&context.pool, &properties));
  return toStatus(driver.setPoolAttribute(context.pool,
                                          cuda::kPoolReleaseThreshold, &keep));
}

// NOLINTBEGIN(readability-identifier-naming)

extern "C" void vitattn_api_destroy(void *handle) {
  auto *context = static_cast<Context *>(handle);
  if (!context)
    return;
  const cuda::Driver &driver = context->device.driver;
  if (context->device.isOpen())
    context->device.run([&] {
      for (cuda::Address memory : {context->weights, context->workspace})
        if (memory)
          driver.free(memory);
      if (context->pool)
        driver.destroyPool(context->pool);
      if (context->module)
        driver.unloadModule(context->module);
      return Success;
    });
  std::free(static_cast<void *>(context->kernels));
  context->~Context();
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
  int status = context.device.open(device);
  if (status == Success)
    status = checkCapability(context.device);
  if (status == Success && getWeightFileBytes() > 0)
    status = readWeightFile(weightsPath, file);
  if (status == Success)
    status = context.device.run([&] {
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
