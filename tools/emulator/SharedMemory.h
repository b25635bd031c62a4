//===- SharedMemory.h - Shared memory that finds races ----------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_SHAREDMEMORY_H
#define VITATTN_TOOLS_EMULATOR_SHAREDMEMORY_H

#include "Program.h"

#include "llvm/ADT/ArrayRef.h"

namespace mlir::vitattn::emulator {

struct Access {
  enum Kind : uint8_t {
    None,
    Read,
    /// By a wgmma. `time` is the number of its group in the warp.
    MatrixRead,
    Write,
    /// By a cp.async that its thread has not waited for.
    PendingCopy,
    /// By a tensor copy. `time` is its index in the block's transfers.
    TensorCopy
  };

  Kind kind = None;
  uint8_t warp = 0;
  LaneMask lanes = 0;
  /// The warp's epoch, unless `kind` says otherwise.
  uint32_t time = 0;
  uint32_t line = 0;
};

/// Remembers, for each byte, the last write and the reads since then, and fails
/// an access that the clocks do not put after them.
class SharedMemory {
public:
  explicit SharedMemory(uint32_t bytes);

  /// Makes it as it was before the first block.
  void reset();

  /// Performs the checks of an aligned access of 1, 2, 4, 8 or 16 bytes, and
  /// returns where they are. Returns null after failing the block.
  uint8_t *access(Warp &warp, const Access &access, uint32_t address,
                  unsigned bytes);

  /// Writes for one lane. It is no race when several lanes write the same bytes
  /// with one instruction.
  void store(Warp &warp, unsigned lane, uint32_t address, const void *source,
             unsigned bytes);

  /// Replaces the `PendingCopy` to these bytes with `write`.
  void land(const Access &write, uint32_t address, unsigned bytes);

private:
  static constexpr unsigned kChunkBytes = 16;

  struct History {
    Access write;
    llvm::SmallVector<Access, 4> reads;
  };
  /// The histories of equal parts of a chunk: as few as its accesses allow, and
  /// none while the block has not touched it.
  using Chunk = llvm::SmallVector<History, 1>;

  bool contains(uint32_t offset, unsigned bytes) const {
    return offset < size && bytes <= size - offset;
  }
  llvm::MutableArrayRef<History> getHistories(uint32_t offset, unsigned bytes);

  uint32_t size;
  std::vector<uint8_t> data;
  std::vector<Chunk> chunks;
  std::vector<uint32_t> touchedChunks;
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_SHAREDMEMORY_H
