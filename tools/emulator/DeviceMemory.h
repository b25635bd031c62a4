//===- DeviceMemory.h - Global memory ---------------------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_DEVICEMEMORY_H
#define VITATTN_TOOLS_EMULATOR_DEVICEMEMORY_H

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>

namespace mlir::vitattn::emulator {

/// Device addresses mean nothing on the host, have gaps between them and are
/// never reused, so a stray or stale pointer is always found out.
class DeviceMemory {
public:
  /// Returns a new address with room for `bytes`, or 0 if there is none.
  uint64_t reserve(uint64_t bytes);
  /// Puts memory at a reserved address, or returns false.
  bool map(uint64_t address, uint64_t bytes);
  /// Returns false if no allocation starts at `address`.
  bool unmap(uint64_t address);
  void unmapAll();
  bool isMapped(uint64_t address) const {
    return allocations.contains(address);
  }
  size_t countAllocations() const { return allocations.size(); }

  /// Returns where the range is on the host, if one allocation has all of it.
  uint8_t *find(uint64_t address, uint64_t bytes) {
    if (!recent.contains(address, bytes) && !search(address, bytes))
      return nullptr;
    return recent.data + (address - recent.address);
  }

private:
  struct Range {
    uint64_t address = 0, bytes = 0;
    uint8_t *data = nullptr;

    bool contains(uint64_t start, uint64_t size) const {
      return start - address < bytes && size <= bytes - (start - address);
    }
  };
  struct Allocation {
    uint64_t bytes;
    std::unique_ptr<uint8_t[]> data;
  };

  bool search(uint64_t address, uint64_t bytes);

  std::map<uint64_t, Allocation> allocations;
  Range recent;
  uint64_t nextAddress = uint64_t(1) << 44;
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_DEVICEMEMORY_H
