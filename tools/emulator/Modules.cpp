//===- Modules.cpp - Loads and launches kernels ---------------------------===//

#include "Block.h"
#include "Device.h"

#include <cstring>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

/// What a block gets unless its function asks for more.
static constexpr uint32_t kDefaultSharedBytes = 48 * 1024;
static constexpr uint32_t kMaxThreads = 1024;
static constexpr Extent kMaxGrid = {INT32_MAX, 65535, 65535};
static constexpr Extent kMaxBlock = {1024, 1024, 64};

Status Device::loadModule(Handle *module, const void *image) {
  if (Status status = checkContext())
    return status;
  if (!module || !image)
    return InvalidValue;
  Module parsed;
  if (Status status =
          parseModule(static_cast<const char *>(image), capability, parsed))
    return status;
  for (const Kernel &kernel : parsed.kernels)
    if (kernel.staticSharedBytes > kDefaultSharedBytes ||
        kernel.parameterBytes > cuda::kMaxParameterBytes)
      return InvalidPTX;
  for (Kernel &kernel : parsed.kernels)
    kernel.handle = functions.add(&kernel);
  *module = modules.add(std::move(parsed));
  return Success;
}

Status Device::unloadModule(Handle module) {
  if (Status status = checkContext())
    return status;
  if (Module *loaded = modules.find(module))
    for (const Kernel &kernel : loaded->kernels)
      functions.remove(kernel.handle);
  return modules.remove(module);
}

Status Device::getFunction(Handle *function, Handle module, const char *name) {
  if (Status status = checkContext())
    return status;
  Module *loaded = modules.find(module);
  if (!loaded)
    return InvalidHandle;
  if (!function || !name)
    return InvalidValue;
  for (const Kernel &kernel : loaded->kernels)
    if (kernel.name == name) {
      *function = kernel.handle;
      return Success;
    }
  return NotFound;
}

Status Device::setFunctionAttribute(Handle function, int attribute, int value) {
  constexpr int kPreferredCarveout = 9;
  if (Status status = checkContext())
    return status;
  if (!functions.find(function))
    return InvalidHandle;
  Kernel &kernel = **functions.find(function);
  if (attribute == kPreferredCarveout)
    return value >= -1 && value <= 100 ? Success : InvalidValue;
  if (attribute != cuda::kMaxDynamicSharedBytes || value < 0 ||
      value + kernel.staticSharedBytes > maxSharedBytes)
    return InvalidValue;
  kernel.maxDynamicSharedBytes = value;
  return Success;
}

static bool isWithinLimits(const Launch &launch) {
  const Kernel &kernel = *launch.kernel;
  for (unsigned axis = 0; axis < 3; ++axis)
    if (launch.grid[axis] - 1 >= kMaxGrid[axis] ||
        launch.block[axis] - 1 >= kMaxBlock[axis])
      return false;
  uint64_t threads = getVolume(launch.block);
  return threads <= kMaxThreads &&
         threads <= getVolume(kernel.maxBlock.value_or(launch.block)) &&
         launch.block == kernel.requiredBlock.value_or(launch.block) &&
         launch.dynamicSharedBytes <=
             kernel.maxDynamicSharedBytes.value_or(kDefaultSharedBytes -
                                                   kernel.staticSharedBytes);
}

Status Device::launch(Handle function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, Handle stream,
                      void **parameters, void **extra) {
  if (Status status = checkContext())
    return status;
  if (!functions.find(function))
    return InvalidHandle;
  if (extra)
    return NotSupported;
  const Kernel *kernel = *functions.find(function);
  Launch launch{kernel,
                {gridX, gridY, gridZ},
                {blockX, blockY, blockZ},
                sharedBytes,
                std::vector<uint8_t>(kernel->parameterBytes)};
  if (!isWithinLimits(launch))
    return InvalidValue;
  for (auto [index, parameter] : llvm::enumerate(kernel->parameters)) {
    if (!parameters || !parameters[index])
      return InvalidValue;
    std::memcpy(launch.parameters.data() + parameter.offset, parameters[index],
                parameter.bytes);
  }
  return enqueue(stream, [this, function, launch = std::move(launch)] {
    // A graph may have outlived the module.
    if (!functions.find(function))
      return InvalidHandle;
    return fault = runGrid(launch, memory, seed++);
  });
}
