//===- Device.cpp - The device, its context and its memory ----------------===//

#include "Device.h"

#include "llvm/Support/raw_ostream.h"

#include <cstring>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

namespace {
struct Model {
  llvm::StringRef name;
  unsigned capability, maxSharedKilobytes;
};
} // namespace

static constexpr Model kModels[] = {{"sm_90a", 90, 227},
                                    {"sm_86", 86, 99},
                                    {"sm_80", 80, 163},
                                    {"sm_75", 75, 64}};

/// There is only one context, so a thread's stack is just a depth.
static thread_local unsigned contextDepth = 0;

Status Device::init(unsigned flags) {
  if (flags != 0)
    return InvalidValue;
  llvm::StringRef name = std::getenv("VITATTN_EMULATED_GPU");
  const Model *model = llvm::find_if(kModels, [&](const Model &candidate) {
    return name.empty() || name == candidate.name;
  });
  if (model == std::end(kModels)) {
    if (name != "none")
      llvm::errs() << "error: emulator: VITATTN_EMULATED_GPU is not one of "
                      "sm_90a, sm_86, sm_80, sm_75 and none\n";
    return NoDevice;
  }
  llvm::StringRef seedText = std::getenv("VITATTN_EMULATOR_SEED");
  seed = 0;
  if (!seedText.empty() && seedText.getAsInteger(10, seed)) {
    llvm::errs() << "error: emulator: VITATTN_EMULATOR_SEED is not a number\n";
    return InvalidValue;
  }
  capability = model->capability;
  hasPools = !std::getenv("VITATTN_EMULATOR_NO_POOLS");
  maxSharedBytes = model->maxSharedKilobytes * 1024;
  return Success;
}

size_t Device::countLiveObjects() const {
  return memory.countAllocations() + modules.size() + pools.size() + retains +
         pushes + leaks;
}

Status Device::getDevice(int *device, int ordinal) {
  if (!device)
    return InvalidValue;
  if (ordinal != 0)
    return InvalidDevice;
  *device = 0;
  return Success;
}

Status Device::getDeviceAttribute(int *value, int attribute, int device) {
  constexpr int kMultiprocessorCount = 16, kMaxSharedBytesOptIn = 97;
  if (device != 0)
    return InvalidDevice;
  if (!value)
    return InvalidValue;
  if (attribute == cuda::kComputeCapabilityMajor)
    *value = int(capability / 10);
  else if (attribute == cuda::kComputeCapabilityMinor)
    *value = int(capability % 10);
  else if (attribute == cuda::kMemoryPoolsSupported)
    *value = hasPools;
  else if (attribute == kMaxSharedBytesOptIn)
    *value = int(maxSharedBytes);
  else if (attribute == kMultiprocessorCount)
    *value = 4; // Few, so that small grids make persistent kernels loop.
  else
    return InvalidValue;
  return Success;
}

Status Device::retainContext(Handle *context, int device) {
  if (device != 0)
    return InvalidDevice;
  if (!context)
    return InvalidValue;
  ++retains;
  *context = this;
  return Success;
}

Status Device::releaseContext(int device) {
  if (device != 0)
    return InvalidDevice;
  if (retains == 0)
    return InvalidContext;
  if (--retains > 0)
    return Success;
  // The last release resets the context.
  leaks += memory.countAllocations() + modules.size();
  memory.unmapAll();
  modules = {};
  functions = {};
  streams = {};
  return Success;
}

Status Device::pushContext(Handle context) {
  if (context != this || retains == 0)
    return InvalidContext;
  ++contextDepth;
  ++pushes;
  return Success;
}

Status Device::popContext(Handle *context) {
  if (contextDepth == 0)
    return InvalidContext;
  --contextDepth;
  --pushes;
  if (context)
    *context = this;
  return Success;
}

Status Device::checkContext() const {
  if (contextDepth == 0)
    return InvalidContext;
  return retains == 0 ? ContextIsDestroyed : fault;
}

Status Device::allocate(Address *address, size_t bytes) {
  if (Status status = checkNotCapturing())
    return status;
  if (!address || bytes == 0)
    return InvalidValue;
  Address reserved = memory.reserve(bytes);
  if (!reserved || !memory.map(reserved, bytes))
    return OutOfMemory;
  *address = reserved;
  return Success;
}

Status Device::free(Address address) {
  if (Status status = checkNotCapturing())
    return status;
  return !address || memory.unmap(address) ? Success : InvalidValue;
}

static Status copy(void *to, const void *from, size_t bytes) {
  if (bytes == 0)
    return Success;
  if (!to || !from)
    return InvalidValue;
  std::memmove(to, from, bytes);
  return Success;
}

Status Device::upload(Address to, const void *from, size_t bytes) {
  if (Status status = checkNotCapturing())
    return status;
  return copy(memory.find(to, bytes), from, bytes);
}

Status Device::download(void *to, Address from, size_t bytes) {
  if (Status status = checkNotCapturing())
    return status;
  return copy(to, memory.find(from, bytes), bytes);
}

Status Device::copyAsync(Address to, Address from, size_t bytes,
                         Handle stream) {
  return enqueue(stream, [=, this] {
    return copy(memory.find(to, bytes), memory.find(from, bytes), bytes);
  });
}

Status Device::createPool(Handle *pool, const PoolProperties *properties) {
  const PoolProperties pinnedOnDevice;
  if (!hasPools)
    return NotSupported;
  if (!pool || !properties ||
      std::memcmp(properties, &pinnedOnDevice, sizeof(pinnedOnDevice)) != 0)
    return InvalidValue;
  *pool = pools.add({});
  return Success;
}

Status Device::destroyPool(Handle pool) {
  return pools.remove(pool) ? InvalidValue : Success;
}

Status Device::setPoolAttribute(Handle pool, int attribute, void *value) {
  // The three policies for reuse come before the threshold.
  bool isSettable = attribute >= 1 && attribute <= cuda::kPoolReleaseThreshold;
  return pools.find(pool) && isSettable && value ? Success : InvalidValue;
}

Status Device::allocateAsync(Address *address, size_t bytes, Handle pool,
                             Handle stream) {
  if (!address || !pools.find(pool))
    return InvalidValue;
  if (Status status = checkOrderedAllocation(stream))
    return status;
  Address reserved = bytes ? memory.reserve(bytes) : 0;
  if (bytes && !reserved)
    return OutOfMemory;
  // A graph allocates at the same address each time, once that is free again.
  Status status = enqueue(stream, [=, this] {
    if (memory.isMapped(reserved))
      return InvalidValue;
    return !bytes || memory.map(reserved, bytes) ? Success : OutOfMemory;
  });
  if (status == Success)
    *address = reserved;
  return status;
}

Status Device::freeAsync(Address address, Handle stream) {
  if (Status status = checkOrderedAllocation(stream))
    return status;
  // A graph can only free what a graph allocates.
  Stream *state = streams.find(stream);
  if (state && state->capture && memory.isMapped(address))
    return InvalidValue;
  return enqueue(stream, [=, this] {
    return !address || memory.unmap(address) ? Success : InvalidValue;
  });
}
