//===- PlanMemory.cpp - Place buffers in one workspace --------------------===//
//
// Buffers whose sizes have the same run-time factor form an arena. Within it,
// sizes and offsets are constants times that factor, so one placement is right
// for every call. The largest buffers go first, each into the lowest gap that
// is free for its whole life. A size of several terms is a factor of its own.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "llvm/ADT/AddressRanges.h"

#include <unordered_map>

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
  ExtentSum unit;
  SmallVector<Buffer> buffers;
};

/// The addresses that are taken at each position of a program. It is a segment
/// tree, so that placing a buffer does not visit all the others.
class Timeline {
public:
  explicit Timeline(int64_t length) : length(length) {}

  /// Puts `buffer` in the lowest gap that is free for its whole life.
  void place(Buffer &buffer);

private:
  /// What is taken during all of a stretch of the program, and during any of
  /// it.
  struct Stretch {
    llvm::AddressRanges always, ever;
  };
  /// Calls `visit` on the fewest stretches that make up the buffer's life, and
  /// on those that contain them.
  void forEachStretch(const Buffer &buffer, int64_t first, int64_t last,
                      function_ref<void(Stretch &, bool isInside)> visit);

  int64_t length;
  std::unordered_map<int64_t, Stretch> stretches;
};
} // namespace

void Timeline::forEachStretch(const Buffer &buffer, int64_t first, int64_t last,
                              function_ref<void(Stretch &, bool)> visit) {
  if (last < buffer.firstUse || buffer.lastUse < first)
    return;
  bool isInside = buffer.firstUse <= first && last <= buffer.lastUse;
  visit(stretches[first * length + last], isInside);
  if (isInside)
    return;
  int64_t middle = (first + last) / 2;
  forEachStretch(buffer, first, middle, visit);
  forEachStretch(buffer, middle + 1, last, visit);
}

void Timeline::place(Buffer &buffer) {
  SmallVector<const llvm::AddressRanges *, 64> obstacles;
  forEachStretch(buffer, 0, length - 1, [&](Stretch &stretch, bool isInside) {
    obstacles.push_back(isInside ? &stretch.ever : &stretch.always);
  });

  llvm::AddressRange range(0, buffer.size);
  auto movePast = [&](const llvm::AddressRanges *taken) {
    const auto *next =
        llvm::partition_point(*taken, [&](const llvm::AddressRange &other) {
          return other.end() <= range.start();
        });
    if (next == taken->end() || !next->intersects(range))
      return false;
    range = {next->end(), next->end() + buffer.size};
    return true;
  };
  while (llvm::any_of(obstacles, movePast))
    ;

  buffer.offset = int64_t(range.start());
  forEachStretch(buffer, 0, length - 1, [&](Stretch &stretch, bool isInside) {
    stretch.ever.insert(range);
    if (isInside)
      stretch.always.insert(range);
  });
}

static SmallVector<Arena> collectArenas(exec::ProgramOp program) {
  DenseMap<Operation *, int64_t> positions;
  for (auto [position, op] : llvm::enumerate(*program.getBody()))
    positions[&op] = int64_t(position);

  SmallVector<Arena> arenas;
  for (auto alloc : program.getOps<exec::AllocOp>()) {
    ExtentSum bytes = alloc.getBytes(), unit;
    for (const Extent &term : bytes.getTerms())
      unit += term.withFactor(
          int64_t(llvm::alignTo(term.getFactor(), exec::kBufferAlignment)));
    Buffer buffer{alloc, /*size=*/1};
    if (Extent first = unit.getTerms().front(); unit == first) {
      buffer.size = first.getFactor();
      unit = first.withFactor(1);
    }
    for (Operation *user : alloc->getUsers()) {
      buffer.firstUse = std::min(buffer.firstUse, positions[user]);
      buffer.lastUse = std::max(buffer.lastUse, positions[user]);
    }
    auto *arena = llvm::find_if(
        arenas, [&](const Arena &other) { return other.unit == unit; });
    if (arena == arenas.end())
      arena = &arenas.emplace_back(Arena{unit, {}});
    arena->buffers.push_back(buffer);
  }
  return arenas;
}

/// Gives each buffer an offset, and returns the size that they span.
static int64_t place(MutableArrayRef<Buffer> buffers, int64_t length) {
  llvm::stable_sort(buffers, [](const Buffer &lhs, const Buffer &rhs) {
    return lhs.size > rhs.size;
  });
  int64_t span = 0;
  Timeline timeline(length);
  for (Buffer &buffer : buffers) {
    timeline.place(buffer);
    span = std::max(span, buffer.offset + buffer.size);
  }
  return span;
}

namespace {
struct PlanMemoryPass : exec::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override {
    for (auto program : getOperation().getOps<exec::ProgramOp>()) {
      ExtentSum workspace;
      auto length = int64_t(program.getBody()->getOperations().size());
      for (Arena &arena : collectArenas(program)) {
        int64_t span = place(arena.buffers, length);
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
