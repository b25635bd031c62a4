//===- Warp.cpp - Steps a warp through its kernel -------------------------===//

#include "Warp.h"

#include "Block.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

using namespace mlir::vitattn::emulator;
using llvm::Twine;

// The spare row lets a wide read of the last register stay inside.
Warp::Warp(Block &block, unsigned index)
    : block(block), index(index), rows(block.launch.kernel->rowCount + 1) {
  const Extent &size = block.launch.block;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    uint32_t rest = index * kLanes + lane;
    for (unsigned axis = 0; axis < 3; ++axis) {
      rows[ThreadIndexRow + axis][lane] = rest % size[axis];
      rows[BlockSizeRow + axis][lane] = size[axis];
      rows[GridSizeRow + axis][lane] = block.launch.grid[axis];
      rest /= size[axis];
    }
    rows[LaneIndexRow][lane] = lane;
    rows[WarpIndexRow][lane] = index;
  }
}

void Warp::reset(const Extent &blockIndex) {
  const Kernel &kernel = *block.launch.kernel;
  std::memset(&rows[FirstKernelRow], 0xFF,
              (rows.size() - FirstKernelRow) * sizeof(rows[0]));
  for (auto [row, bits] : kernel.constants) {
    rows[row].fill(uint32_t(bits));
    rows[row + 1].fill(bits >> 32);
  }
  for (unsigned axis = 0; axis < 3; ++axis)
    rows[BlockIndexRow + axis].fill(blockIndex[axis]);

  uint64_t threads = getVolume(block.launch.block) - uint64_t(index) * kLanes;
  live = threads < kLanes ? kLaneBits[threads] - 1 : kAllLanes;
  paths.assign({{0, live}});
  barrier.reset();
  clocks.reset(index, block.warps.size());
  copyGroups = {};
  matrixGroups = {};
  if (kernel.hasWarpgroupMma)
    matrixGroups.rows.resize(rows.size());
}

Lanes<uint64_t> Warp::readAddresses(Value value) const {
  Lanes<uint64_t> addresses = read<uint64_t>(value);
  uint64_t width = value.isWide ? UINT64_MAX : UINT32_MAX;
  for (uint64_t &address : addresses)
    address = (address + value.offset) & width;
  return addresses;
}

LaneMask Warp::readPredicate(Value value) const {
  LaneMask mask = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    mask |= kLaneBits[lane] & (rows[value.row][lane] ? kAllLanes : 0);
  return value.isNegated ? ~mask : mask;
}

void Warp::writePredicate(Value value, LaneMask holds, LaneMask mask) {
  Lanes<uint32_t> bits;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    bits[lane] = (holds & kLaneBits[lane]) != 0;
  writeRow(value.row, bits, mask);
}

bool Warp::fail(Status status, unsigned lane, const Twine &message) {
  block.fail(status, index * kLanes + lane, line, message);
  return false;
}

bool Warp::failAddress(unsigned lane, const char *space, uint64_t address,
                       unsigned bytes, bool isInside) {
  return fail(isInside ? MisalignedAddress : IllegalAddress, lane,
              Twine(bytes) + "-byte access to " + space + " address 0x" +
                  Twine::utohexstr(address) +
                  (isInside ? " is misaligned" : " is out of bounds"));
}

void Warp::failAsDeadlocked() {
  // Lanes that are parked only wait for those that sleep, if there are any.
  const Path &path = *llvm::max_element(
      paths, [](const Path &a, const Path &b) { return a.state < b.state; });
  bool isParked = path.state == Path::Parked;
  line = block.launch.kernel->code[path.next - !isParked].line;
  fail(LaunchTimeout, std::countr_zero(path.lanes),
       Twine("deadlock: ") +
           (isParked  ? "the other lanes never reach this instruction"
            : barrier ? "the other threads never reach this barrier"
                      : "the mbarrier's phase never completes"));
}

void Warp::wake() {
  for (Path &path : paths)
    path.state = Path::Ready;
}

/// Joins the paths that have met, and picks the one that is furthest behind.
bool Warp::choosePath() {
  if (paths.size() > 1) {
    llvm::sort(paths,
               [](const Path &a, const Path &b) { return a.next < b.next; });
    for (size_t path = paths.size() - 1; path > 0; --path)
      if (paths[path - 1].next == paths[path].next) {
        paths[path - 1].lanes |= paths[path].lanes;
        paths[path - 1].state = Path::Ready;
        paths.erase(&paths[path]);
      }
  }
  for (current = 0; current < paths.size(); ++current)
    if (paths[current].state == Path::Ready)
      return true;
  return false;
}

/// A copy passes a register's state on, because ptxas will coalesce it. A new
/// value ends the old one's state, because ptxas will give it its own register.
bool Warp::trackRegisters(const Instruction &instruction, LaneMask mask) {
  llvm::ArrayRef<Value> values = instruction.values;
  MatrixGroups::RowState state;
  for (Value source : values.drop_front(instruction.resultCount)) {
    MatrixGroups::RowState &own = matrixGroups.rows[source.row];
    state.groupsNeeded = std::max(state.groupsNeeded, own.groupsNeeded);
    state.fencesNeeded = std::max(state.fencesNeeded, own.fencesNeeded);
  }
  if (instruction.registerUse != RegisterUse::Copy) {
    if (state.groupsNeeded > matrixGroups.waitEpochs.size())
      return fail(LaunchFailed, std::countr_zero(mask),
                  "use of a wgmma accumulator before its wgmma.wait_group");
    state = {0, matrixGroups.fences + 1};
  }
  // A wgmma keeps the state of its accumulators itself.
  if (instruction.registerUse != RegisterUse::Accumulate)
    for (Value result : values.take_front(instruction.resultCount))
      matrixGroups.rows[result.row] = state;
  return true;
}

void Warp::step() {
  Path &path = paths[current];
  const Kernel &kernel = *block.launch.kernel;
  const Instruction &instruction = kernel.code[path.next++];
  LaneMask mask = path.lanes;
  if (instruction.guard)
    mask &= readPredicate(*instruction.guard);
  if (!mask)
    return;
  line = instruction.line;

  switch (instruction.flow) {
  case Flow::Independent:
    break;
  case Flow::Branch:
    if (mask == path.lanes) {
      path.next = instruction.target;
    } else {
      path.lanes &= ~mask;
      paths.push_back({instruction.target, mask});
    }
    return;
  case Flow::Exit:
    live &= ~mask;
    path.lanes &= ~mask;
    if (!path.lanes)
      paths.erase(&path);
    wake();
    if (!live)
      block.retire();
    return;
  case Flow::WholeWarp:
  case Flow::Members: {
    LaneMask needed = instruction.flow == Flow::WholeWarp ? live : 0;
    if (instruction.flow == Flow::Members) {
      const Lanes<uint32_t> &members = rows[instruction.values.back().row];
      forEachLane(mask, [&](unsigned lane) { needed |= members[lane] & live; });
    }
    if (needed & ~path.lanes) {
      --path.next;
      path.state = Path::Parked;
      return;
    }
    if (needed != mask) {
      fail(IllegalInstruction, std::countr_zero(needed ^ mask),
           "the lanes that run a collective are not those that it needs");
      return;
    }
  }
  }
  if (!kernel.hasWarpgroupMma || trackRegisters(instruction, mask))
    instruction.run(*this, instruction, mask);
}

bool Warp::run(unsigned quantum) {
  unsigned steps = 0;
  for (; steps < quantum && !barrier && !block.status && choosePath(); ++steps)
    step();
  return steps > 0;
}
