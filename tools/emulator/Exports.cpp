//===- Exports.cpp - The symbols of libcuda.so.1 --------------------------===//

#include "Device.h"

#include <mutex>

using namespace mlir::vitattn::emulator;

static std::mutex deviceMutex;

/// It is never destroyed, since a program may free its models as it exits.
static Device &getDevice() {
  static auto *device = new Device;
  return *device;
}

/// Counts a call, and returns whether VITATTN_EMULATOR_FAIL names it.
static bool isChosenToFail() {
  static uint64_t calls = 0;
  llvm::StringRef text = std::getenv("VITATTN_EMULATOR_FAIL");
  uint64_t chosen = 0;
  ++calls;
  return !text.getAsInteger(10, chosen) && chosen == calls;
}

template <auto Member, auto... Candidates>
static constexpr bool kIsOneOf =
    (std::is_same_v<std::integral_constant<decltype(Member), Member>,
                    std::integral_constant<decltype(Candidates), Candidates>> ||
     ...);

template <auto Member, typename... Arguments>
static int call(Arguments... arguments) {
  std::lock_guard lock(deviceMutex);
  Device &device = getDevice();
  if (isChosenToFail()) {
    // A release still happens: a caller could do nothing about that leak.
    if (kIsOneOf<Member, &Device::releaseContext, &Device::popContext,
                 &Device::unloadModule, &Device::free, &Device::freeAsync,
                 &Device::destroyPool>)
      (device.*Member)(arguments...);
    return Unknown;
  }
  if (!kIsOneOf<Member, &Device::init> && !device.isInitialized())
    return NotInitialized;
  return (device.*Member)(arguments...);
}

// The lists have no bare parameter names to forward, so each symbol is an
// indirect function that resolves to the instance of `call` with its signature.
#define EXPORT(member, symbol, ...)                                            \
  extern "C" {                                                                 \
  using Type##symbol = int(__VA_ARGS__);                                       \
  Type##symbol *resolve##symbol() { return call<&Device::member>; }            \
  [[gnu::visibility("default"), gnu::ifunc("resolve" #symbol)]] int            \
      member##Export(__VA_ARGS__) asm(#symbol);                                \
  }
#define CUDA_FUNCTION(...) EXPORT(__VA_ARGS__)
#include "vitattn/Runtime/CUDADriver.def"
#define CUDA_FUNCTION(...) EXPORT(__VA_ARGS__)
#include "ExtraFunctions.def"

extern "C"
    [[gnu::visibility("default")]] int cuGetErrorName(int error,
                                                      const char **name) {
  if (!name)
    return InvalidValue;
  switch (error) {
#define CUDA_ERROR(enumerator, spelling, value)                                \
  case enumerator:                                                             \
    *name = #spelling;                                                         \
    return Success;
#include "Errors.def"
  default:
    *name = nullptr;
    return InvalidValue;
  }
}

/// Counts allocations, modules, pools, context retains and pushed contexts.
extern "C" [[gnu::visibility("default")]] int cuEmulatorLiveObjects() {
  std::lock_guard lock(deviceMutex);
  return int(getDevice().countLiveObjects());
}

/// Lets a test go on after a kernel's fault, which no real driver does.
extern "C" [[gnu::visibility("default")]] void cuEmulatorClearFault() {
  std::lock_guard lock(deviceMutex);
  getDevice().clearFault();
}
