//===- Device.h - The driver's state, and its functions ---------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_DEVICE_H
#define VITATTN_TOOLS_EMULATOR_DEVICE_H

#include "DeviceMemory.h"
#include "Program.h"

#include "vitattn/Runtime/CUDADriver.h"

#include "llvm/ADT/STLExtras.h"

#include <functional>

namespace mlir::vitattn::emulator {

using cuda::Address;
using cuda::Handle;
using cuda::PoolProperties;
using cuda::TensorMap;

/// Starts above the handles that name default streams.
inline uintptr_t lastHandle = 0x1000;

/// Objects behind handles. A handle is never reused, so a stale one is invalid.
template <typename T>
class Registry {
public:
  Handle add(T object) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    auto *handle = reinterpret_cast<Handle>(++lastHandle);
    objects.emplace(handle, std::move(object));
    return handle;
  }
  T *find(Handle handle) {
    auto entry = objects.find(handle);
    return entry == objects.end() ? nullptr : &entry->second;
  }
  Status remove(Handle handle) {
    return objects.erase(handle) ? Success : InvalidHandle;
  }
  size_t size() const { return objects.size(); }
  auto getObjects() { return llvm::make_second_range(objects); }

private:
  std::map<Handle, T> objects;
};

/// Something that a stream does. It is done at once, unless it is captured.
using Work = std::function<Status()>;
using Graph = std::vector<Work>;

struct Stream {
  /// The default stream waits for it.
  bool isBlocking = true;
  std::optional<Graph> capture;
  /// The capture's mode lets the program allocate and copy.
  bool isRelaxed = false;
  bool isInvalidated = false;
};

struct Pool {};

/// The one device, with its primary context. Exports.cpp wraps each function of
/// the driver here in a lock and in the checks that they have in common.
class Device {
public:
#define CUDA_FUNCTION(member, symbol, ...) Status member(__VA_ARGS__);
#include "vitattn/Runtime/CUDADriver.def"
#define CUDA_FUNCTION(member, symbol, ...) Status member(__VA_ARGS__);
#include "ExtraFunctions.def"

  bool isInitialized() const { return capability != 0; }
  size_t countLiveObjects() const;
  void clearFault() { fault = Success; }

private:
  Status checkContext() const;
  /// For calls that synchronize or allocate, which spoil a capture.
  Status checkNotCapturing();
  /// In stream order, an allocation does so only if it is not itself captured.
  Status checkOrderedAllocation(Handle stream);
  /// Finds a stream, which is null for the default one.
  Status findStream(Handle handle, Stream *&stream);
  Status enqueue(Handle stream, Work work);

  unsigned capability = 0;
  uint32_t maxSharedBytes = 0;
  uint64_t seed = 0;
  bool hasPools = true;
  unsigned retains = 0, pushes = 0;
  /// The objects that went with the context, because nobody had freed them.
  size_t leaks = 0;
  /// Once a kernel has faulted, all that needs the context fails with this.
  Status fault = Success;
  DeviceMemory memory;
  Registry<Module> modules;
  Registry<Kernel *> functions;
  Registry<Pool> pools;
  Registry<Stream> streams;
  Registry<Graph> graphs, executables;
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_DEVICE_H
