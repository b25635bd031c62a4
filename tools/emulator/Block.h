//===- Block.h - Runs the blocks of a launch --------------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_BLOCK_H
#define VITATTN_TOOLS_EMULATOR_BLOCK_H

#include "DeviceMemory.h"
#include "Warp.h"

#include <random>

namespace mlir::vitattn::emulator {

// Where the other state spaces are among generic addresses.
inline constexpr uint64_t kSharedWindow = uint64_t(1) << 40;
inline constexpr uint64_t kParameterWindow = uint64_t(1) << 41;

inline bool isInSharedWindow(uint64_t address) {
  return address - kSharedWindow <= UINT32_MAX;
}

struct Launch {
  const Kernel *kernel;
  Extent grid, block;
  uint32_t dynamicSharedBytes;
  std::vector<uint8_t> parameters;
};

/// One of the barriers that `bar.sync` names.
struct BlockBarrier {
  unsigned arrivedWarps = 0;
  /// If there is none, it waits for all warps that have not exited.
  std::optional<unsigned> expectedWarps;
  Clock clock;
};

/// A tensor copy. It lands only when a wait on its mbarrier needs it to.
struct Transfer {
  static constexpr uint32_t kInFlight = UINT32_MAX;
  unsigned barrier;
  uint32_t bytes;
  /// Who started it, for errors.
  uint32_t thread, line;
  /// The phase of the mbarrier in which it landed.
  uint32_t phase = kInFlight;
};

/// An mbarrier object.
struct MemoryBarrier {
  unsigned index = 0;
  int64_t expectedArrivals = 0, pendingArrivals = 0, pendingBytes = 0;
  /// How many phases have completed.
  uint32_t phase = 0;
  /// What all arrivals have released, and what those of complete phases have.
  Clock arrived, completed;
  llvm::SmallVector<uint32_t> transfersInFlight;
};

/// The state of one block, which each block of the grid uses in turn.
class Block {
public:
  Block(const Launch &launch, DeviceMemory &memory);

  /// Runs the block with this position in the grid.
  void run(uint64_t position, std::mt19937_64 &random);

  /// Prints the first fault, and stops the launch.
  void fail(Status error, unsigned thread, unsigned line,
            const llvm::Twine &message);
  /// Lets the warps at a barrier go, if all have arrived.
  void tryRelease(unsigned barrier);
  /// Notes that a warp has exited.
  void retire();
  /// Notes that something has happened that a spinning thread may wait for.
  void noteProgress();

  /// Returns where the bytes at a generic address outside shared memory are, or
  /// null after failing.
  uint8_t *access(Warp &warp, unsigned lane, uint64_t address, unsigned bytes,
                  bool allowsParameters);

  const Launch &launch;
  DeviceMemory &memory;
  SharedMemory shared;
  std::vector<Warp> warps;
  std::array<BlockBarrier, 16> barriers;
  std::vector<MemoryBarrier> memoryBarriers;
  std::vector<Transfer> transfers;
  Status status = Success;

private:
  void reset(uint64_t position);

  std::vector<uint8_t> parameters;
  Extent index{};
  unsigned liveWarps = 0;
  /// How often every warp has been stuck since the last progress.
  unsigned idleRounds = 0;
};

/// Returns the valid mbarrier at `address`, or null after failing.
MemoryBarrier *findMemoryBarrier(Warp &warp, LaneMask lanes, uint32_t address);

/// Runs every block, in an order and an interleaving that `seed` chooses.
Status runGrid(const Launch &launch, DeviceMemory &memory, uint64_t seed);

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_BLOCK_H
