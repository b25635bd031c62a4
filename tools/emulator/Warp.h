//===- Warp.h - The state of 32 threads -------------------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_WARP_H
#define VITATTN_TOOLS_EMULATOR_WARP_H

#include "Clock.h"
#include "SharedMemory.h"

#include "llvm/ADT/Twine.h"

#include <type_traits>

namespace mlir::vitattn::emulator {

class Block;

/// The cp.async operations that a warp's threads have not waited for.
struct CopyGroups {
  struct Copy {
    uint32_t address, group, line;
    uint8_t lane, bytes;
  };
  std::vector<Copy> pending;
  Lanes<uint32_t> committed{};
};

/// Follows a warp's wgmma groups, and the registers that they touch.
struct MatrixGroups {
  struct RowState {
    /// How many groups must have been waited for before it is read.
    uint32_t groupsNeeded = 0;
    /// How many fences must have run before a wgmma takes it.
    uint32_t fencesNeeded = 0;
  };
  std::vector<RowState> rows;
  /// For each group that was waited for, the warp's epoch at the time.
  std::vector<uint32_t> waitEpochs;
  uint32_t committed = 0, fences = 0;
};

struct Warp {
  Warp(Block &block, unsigned index);

  /// Puts every thread at the start of the kernel.
  void reset(const Extent &blockIndex);
  /// Runs up to `quantum` instructions, and returns false if it can run none.
  bool run(unsigned quantum);
  /// Has the running lanes give way until an mbarrier changes.
  void sleep() { paths[current].state = Path::Asleep; }
  void wake();
  /// Fails the block, naming the instruction that the warp is stuck at.
  void failAsDeadlocked();

  template <typename T>
  Lanes<T> read(Value value) const;
  template <typename T>
  void write(Value value, const Lanes<T> &lanes, LaneMask mask);
  /// Reads an operand that is the same for all lanes in `mask`.
  uint32_t readUniform(Value value, LaneMask mask) const {
    return rows[value.row][std::countr_zero(mask)];
  }
  Lanes<uint64_t> readAddresses(Value value) const;
  LaneMask readPredicate(Value value) const;
  void writePredicate(Value value, LaneMask holds, LaneMask mask);

  /// Describes an access that `lanes` make now.
  Access makeAccess(Access::Kind kind, LaneMask lanes) const {
    return {kind, uint8_t(index), lanes, clocks.getEpoch(), line};
  }

  /// Reports a fault of the current instruction, and returns false.
  bool fail(Status status, unsigned lane, const llvm::Twine &message);
  /// Fails unless an access is inside its memory and aligned to its size.
  bool checkAddress(unsigned lane, const char *space, uint64_t address,
                    unsigned bytes, bool isInside) {
    return (isInside && (address & (bytes - 1)) == 0) ||
           failAddress(lane, space, address, bytes, isInside);
  }

  Block &block;
  const unsigned index;
  /// The lanes that have not exited.
  LaneMask live = 0;
  /// The block barrier that it waits at.
  std::optional<unsigned> barrier;
  WarpClocks clocks;
  CopyGroups copyGroups;
  MatrixGroups matrixGroups;

private:
  /// Lanes that are at the same instruction.
  struct Path {
    enum State : uint8_t { Ready, Parked, Asleep };
    uint32_t next;
    LaneMask lanes;
    State state = Ready;
  };

  bool choosePath();
  void step();
  bool trackRegisters(const Instruction &instruction, LaneMask mask);
  void writeRow(uint32_t row, const Lanes<uint32_t> &bits, LaneMask mask);
  bool failAddress(unsigned lane, const char *space, uint64_t address,
                   unsigned bytes, bool isInside);

  std::vector<Lanes<uint32_t>> rows;
  llvm::SmallVector<Path> paths;
  unsigned current = 0;
  uint32_t line = 0;
};

/// A table, since vectors of plain x86-64 cannot shift by the lane.
inline constexpr Lanes<LaneMask> kLaneBits = [] {
  Lanes<LaneMask> bits{};
  for (unsigned lane = 0; lane < kLanes; ++lane)
    bits[lane] = LaneMask(1) << lane;
  return bits;
}();

template <typename T>
Lanes<T> Warp::read(Value value) const {
  const Lanes<uint32_t> *source = &rows[value.row];
  Lanes<T> lanes;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    uint32_t low = source[0][lane];
    if constexpr (std::is_same_v<T, bool>)
      lanes[lane] = (low != 0) != value.isNegated;
    else if constexpr (sizeof(T) == 8)
      lanes[lane] = std::bit_cast<T>(uint64_t(source[1][lane]) << 32 | low);
    else if constexpr (sizeof(T) == 4)
      lanes[lane] = std::bit_cast<T>(low);
    else
      lanes[lane] = T(low);
  }
  return lanes;
}

/// An integer is extended to the width of the register.
template <typename T>
void Warp::write(Value value, const Lanes<T> &lanes, LaneMask mask) {
  if constexpr (std::is_same_v<T, float>) {
    writeRow(value.row, std::bit_cast<Lanes<uint32_t>>(lanes), mask);
  } else {
    Lanes<uint32_t> bits;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      bits[lane] = uint32_t(int64_t(lanes[lane]));
    writeRow(value.row, bits, mask);
    if (!value.isWide)
      return;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      bits[lane] = uint64_t(int64_t(lanes[lane])) >> 32;
    writeRow(value.row + 1, bits, mask);
  }
}

inline void Warp::writeRow(uint32_t row, const Lanes<uint32_t> &bits,
                           LaneMask mask) {
  Lanes<uint32_t> &target = rows[row];
  if (mask == kAllLanes) {
    target = bits;
    return;
  }
  for (unsigned lane = 0; lane < kLanes; ++lane)
    target[lane] ^=
        (target[lane] ^ bits[lane]) & (mask & kLaneBits[lane] ? ~0U : 0);
}

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_WARP_H
