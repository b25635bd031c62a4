//===- DeviceMemory.cpp - Global memory -----------------------------------===//

#include "DeviceMemory.h"

#include "llvm/Support/MathExtras.h"

#include <cstring>

using namespace mlir::vitattn::emulator;

static constexpr uint64_t kCapacity = uint64_t(80) << 30;
static constexpr uint64_t kAlignment = 256;
static constexpr uint64_t kGap = 1 << 24;

uint64_t DeviceMemory::reserve(uint64_t bytes) {
  if (bytes > kCapacity)
    return 0;
  // No better aligned than the driver promises.
  uint64_t address = llvm::alignTo(nextAddress, 2 * kAlignment) + kAlignment;
  nextAddress = address + bytes + kGap;
  return address;
}

bool DeviceMemory::map(uint64_t address, uint64_t bytes) {
  std::unique_ptr<uint8_t[]> data(new (std::nothrow) uint8_t[bytes]);
  if (!data)
    return false;
  std::memset(data.get(), 0xFF, bytes);
  allocations[address] = {bytes, std::move(data)};
  return true;
}

bool DeviceMemory::unmap(uint64_t address) {
  recent = {};
  return allocations.erase(address);
}

void DeviceMemory::unmapAll() {
  recent = {};
  allocations.clear();
}

bool DeviceMemory::search(uint64_t address, uint64_t bytes) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return false;
  auto &[start, allocation] = *std::prev(after);
  recent = {start, allocation.bytes, allocation.data.get()};
  return recent.contains(address, bytes);
}
