//===- PlanMemory.cpp - Place buffers in one workspace --------------------===//
//
// Buffers whose sizes have the same run-time factor form an arena. Within it,
// sizes and offsets are constants times that factor, so one placement is right
// for every call. The largest buffers go first, each into the lowest gap that
// is free for its whole life.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;

namespace {
struct Buffer {
  exec::AllocOp op;
  /// In units of the arena's run-time factor.
  int64_t size = 0;
  int64_t offset = 0;
  /// The positions of the first and last dispatch that use it.
  int64_t firstUse = INT64_MAX;
  int64_t lastUse = -1;
};

struct Arena {
  Extent unit;
  SmallVector<Buffer> buffers;
};
} // namespace

static SmallVector<Arena> collectArenas(exec::ProgramOp program) {
  DenseMap<Operation *, int64_t> positions;
  for (auto [position, op] : llvm::enumerate(*program.getBody()))
    positions[&op] = int64_t(position);

  SmallVector<Arena> arenas;
  for (auto alloc : program.getOps<exec::AllocOp>()) {
    Extent bytes = alloc.getBytes().getTerms().front();
    Buffer buffer{alloc, int64_t(llvm::alignTo(bytes.getFactor(),
                                               exec::kBufferAlignment))};
    for (Operation *user : alloc->getUsers()) {
      buffer.firstUse = std::min(buffer.firstUse, positions[user]);
      buffer.lastUse = std::max(buffer.lastUse, positions[user]);
    }
    Extent unit = bytes.withFactor(1);
    auto *arena = llvm::find_if(
        arenas, [&](const Arena &other) { return other.unit == unit; });
    if (arena == arenas.end())
      arena = &arenas.emplace_back(Arena{unit, {}});
    arena->buffers.push_back(buffer);
  }
  return arenas;
}

/// Gives each buffer an offset, and returns the size that they span.
static int64_t place(MutableArrayRef<Buffer> buffers) {
  llvm::stable_sort(buffers, [](const Buffer &lhs, const Buffer &rhs) {
    return lhs.size > rhs.size;
  });
  int64_t span = 0;
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (const Buffer &other : buffers.take_front(index))
      if (other.firstUse <= buffer.lastUse && buffer.firstUse <= other.lastUse)
        taken.emplace_back(other.offset, other.offset + other.size);
    llvm::sort(taken);
    for (auto [begin, end] : taken)
      if (buffer.offset + buffer.size > begin)
        buffer.offset = std::max(buffer.offset, end);
    span = std::max(span, buffer.offset + buffer.size);
  }
  return span;
}

namespace {
struct PlanMemoryPass : exec::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override {
    for (auto program : getOperation().getOps<exec::ProgramOp>()) {
      ExtentSum workspace;
      for (Arena &arena : collectArenas(program)) {
        int64_t span = place(arena.buffers);
        for (Buffer &buffer : arena.buffers) {
          ExtentSum offset = workspace;
          buffer.op.setOffset(offset += arena.unit * buffer.offset);
        }
        workspace += arena.unit * span;
      }
      program.setWorkspace(workspace);
    }
  }
};
} // namespace
