//===- Pipeline.cpp - Loads that run ahead of the products ----------------===//
//
// Each step has one barrier. Past it, all threads' copies for this step have
// landed, and no thread reads the stage that is refilled next:
//
//   wait for this thread's cp.async copies of step s
//   proxy fence, if TMA or wgmma meets what threads have read or written
//   barrier
//   start the copies of step s + ahead
//   wait for the TMA copies of step s
//   compute step s
//
//===----------------------------------------------------------------------===//

#include "Pipeline.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

/// Deals out a tile to the threads in pieces of `piece` columns, and calls
/// `body` with the row and the column of each of this thread's. Each piece
/// takes `accesses` loads.
static void forEachPiece(ThreadBlock &b, const SharedTile &tile, int64_t piece,
                         int64_t accesses, function_ref<void(Int, Int)> body) {
  int64_t across = tile.getColumns() / piece, count = tile.getRows() * across;
  int64_t threads = b.getThreads();
  auto take = [&](Int pass) {
    // Where it can, a thread keeps its column and only changes rows.
    Int index = b.getThread() + (threads % across == 0 ? 0 : pass * threads);
    Int skipped = threads % across == 0 ? pass * (threads / across) : 0;
    body(index / across + skipped, index % across * piece);
  };
  // Unrolled, the accesses overlap, but each may keep an address in registers.
  constexpr int64_t kMaxUnrolled = 16;
  if (count / threads * accesses <= kMaxUnrolled)
    llvm::for_each(llvm::seq(count / threads), take);
  else
    b.rolledLoop(0, count / threads, 1, take);
  if (count % threads != 0)
    b.when(b.getThread() < count % threads, [&] { take(count / threads); });
}

static void copyWithThreads(ThreadBlock &b, const Transfer &transfer) {
  constexpr int64_t kMinAsyncBytes = 4;
  const auto &[to, from, rows, columns] = transfer;
  int64_t bytes = getElementBytes(to.getElement()), run = from.getRun();

  if (from.getStorageType() == to.getElement() &&
      run * bytes >= kMinAsyncBytes) {
    using enum NVVM::LoadCacheModifierKind;
    return forEachPiece(b, to, run, /*accesses=*/1, [&](Int row, Int column) {
      // A source size of 0 reads nothing and writes zeros.
      Bool isInside = rows.contains(row) & columns.contains(column);
      NVVM::CpAsyncOp::create(
          b, to.at(row, column).address,
          from.at(rows.begin + row, columns.begin + column).address,
          run * bytes, run * bytes == kVectorBytes ? CG : CA,
          isInside.is(true) ? Value()
                            : b.toI32(select(isInside, run * bytes, 0)));
    });
  }

  int64_t piece = kVectorBytes / bytes;
  forEachPiece(
      b, to, piece, piece / from.getRun(piece), [&](Int row, Int column) {
        Scalars values = from.load(clampTo(rows, row), columns, column, piece);
        if (from.getStorageType().isF32())
          for (Vec &value : values)
            value = prepareFactor(value, to.getElement());
        for (int64_t index : llvm::seq(piece))
          values[index] =
              select(rows.contains(row) & columns.contains(column + index),
                     values[index], b.splat(0.0F));
        to.at(row, column).store(b.pack(values, to.getElement()), kVectorBytes);
      });
}

static void copyWithTMA(ThreadBlock &b, const Transfer &transfer, Value map,
                        Value barrier) {
  constexpr unsigned kClusterSpace = 7;
  const auto &[to, from, rows, columns] = transfer;
  for (int64_t column = 0; column < to.getColumns();
       column += to.getPanelColumns())
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        b,
        LLVM::AddrSpaceCastOp::create(
            b, b.getType<LLVM::LLVMPointerType>(kClusterSpace),
            to.at(0, column).address),
        map, from.getCoordinates(rows.begin, columns.begin + column), barrier,
        /*im2colOffsets=*/{}, /*multicastMask=*/nullptr,
        /*l2CacheHint=*/nullptr, NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false,
        /*group=*/nullptr,
        /*predicate=*/nullptr);
}

Pipeline::Pipeline(ThreadBlock &b, int64_t stages, Reader reader)
    : b(b), stages(stages), reader(reader),
      nextStage(b.allocate(b.getI64Type())), phase(b.allocate(b.getI64Type())) {
  nextStage.store(Int(0).materialize(b));
  phase.store(Int(0).materialize(b));
  if (!b.target.isHopper)
    return;
  barriers =
      b.allocateShared(stages * int64_t(sizeof(uint64_t)), sizeof(uint64_t));
  barriers.element = b.getI64Type();
  b.when(b.getThread() < 1, [&] {
    for (int64_t stage : llvm::seq(stages))
      NVVM::MBarrierInitOp::create(b, (barriers + stage).address, b.toI32(1),
                                   /*predicate=*/nullptr);
    b.fenceAsyncProxy();
  });
}

Int Pipeline::advance(Int stage, int64_t distance) const {
  Int sum = stage + distance % stages;
  return select(sum < stages, sum, sum - stages);
}

void Pipeline::issue(const Transfers &transfers, Int stage) {
  SmallVector<std::pair<const Transfer *, Value>> accelerated;
  SmallVector<const Transfer *> others;
  int64_t bytes = 0;
  for (const Transfer &transfer : transfers) {
    const SharedTile &to = transfer.to;
    std::optional<TensorMap> map =
        transfer.from.getTensorMap(to.getRows(), to.getPanelColumns());
    if (b.target.isHopper && map &&
        transfer.from.getStorageType() == to.getElement()) {
      accelerated.emplace_back(&transfer, b.getTensorMap(*map));
      bytes += to.getRows() * to.getColumns() * map->elementBytes;
    } else {
      others.push_back(&transfer);
    }
  }
  usesTMA |= !accelerated.empty();
  usesThreads |= !others.empty();

  b.when(Bool(usesTMA) & b.getThread() < 1, [&] {
    Value barrier = (barriers + stage).address;
    NVVM::MBarrierArriveExpectTxOp::create(
        b, b.getI64Type(), barrier, b.toI32(bytes), NVVM::MemScopeKind::CTA,
        /*relaxed=*/false,
        /*predicate=*/nullptr);
    for (auto [transfer, map] : accelerated)
      copyWithTMA(b, *transfer, map, barrier);
  });
  for (const Transfer *transfer : others)
    copyWithThreads(b, *transfer);
}

/// Every step commits a group, even an empty one, so that waits can count them.
void Pipeline::commit() {
  if (usesThreads)
    NVVM::CpAsyncCommitGroupOp::create(b);
}

void Pipeline::run(Int steps, const Transfers &resident, Fetch fetch,
                   Compute compute, Compute computeLast) {
  // How long a thread may sleep in one try at a barrier, in nanoseconds.
  constexpr int64_t kPatience = 10'000'000;

  bool refills = !(steps < stages + 1).is(true);
  int64_t busy = reader == Reader::OverlappingWarpgroups ? 2 : 1;
  assert((!refills || busy == 1 || stages > busy) && "no stage is free");
  int64_t ahead =
      refills ? std::max<int64_t>(stages - busy, 1) : steps.getConstant();
  auto prefetch = [&](Int step, Int stage, const Transfers &more) {
    b.when(step.is(0) ? true : step < steps, [&] {
      Transfers transfers = more;
      transfers.append(fetch(step, stage));
      issue(transfers, stage);
    });
    commit();
  };

  // A barrier alone does not order a thread's reads before TMA's next write.
  auto fenceThreadAccesses = [&] {
    if (reader == Reader::Warps)
      b.fenceAsyncProxy();
  };

  // Waits for the barriers' set-up, and for an earlier run's last readers.
  if (b.target.isHopper)
    fenceThreadAccesses();
  b.synchronize();
  for (int64_t step : llvm::seq(ahead))
    prefetch(step, advance({b, nextStage.load()}, step),
             step == 0 ? resident : Transfers());

  auto emitStep = [&](Int step, Compute body, bool prefetches) {
    Int stage(b, nextStage.load()), parity(b, phase.load());
    if (usesThreads)
      NVVM::CpAsyncWaitGroupOp::create(b, ahead - 1);
    if (usesThreads && reader != Reader::Warps)
      b.fenceAsyncProxy();
    else if (usesTMA && prefetches && stages > 1)
      fenceThreadAccesses();
    if (usesThreads || (prefetches && stages > 1))
      b.synchronize();
    if (prefetches && stages > 1)
      prefetch(step + ahead, advance(stage, ahead), {});
    if (!refills)
      commit();
    if (usesTMA)
      NVVM::MBarrierTryWaitParityOp::create(
          b, (barriers + stage).address, b.toI32(parity), b.toI32(kPatience));
    body(step, stage);
    if (prefetches && stages == 1) {
      if (usesTMA)
        fenceThreadAccesses();
      b.synchronize();
      prefetch(step + 1, stage, {});
    }
    nextStage.store(advance(stage, 1).materialize(b));
    phase.store(select(stage < stages - 1, parity, parity ^ 1).materialize(b));
  };

  Value firstStage = nextStage.load(), firstPhase = phase.load();
  b.loop(0, computeLast ? steps - 1 : steps, 1,
         [&](Int step) { emitStep(step, compute, refills); });
  if (computeLast)
    emitStep(steps - 1, computeLast, /*prefetches=*/false);
  // The barriers have not moved unless TMA did.
  if (!usesTMA) {
    nextStage.store(firstStage);
    phase.store(firstPhase);
  }
}
