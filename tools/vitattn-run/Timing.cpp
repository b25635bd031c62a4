//===- Timing.cpp - Benchmarks and profiles -------------------------------===//

#include "Timing.h"

#include "vitattn/Runtime/ThreadPool.h"
#include "vitattn/Runtime/Workspace.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>

using namespace mlir;
using namespace mlir::vitattn;

static double getSeconds(function_ref<void()> call) {
  auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

/// Calls `call` for about a second, and returns each call's time.
static std::vector<double> repeat(function_ref<void()> call) {
  constexpr size_t kMinCalls = 5;
  std::vector<double> times;
  for (double total = 0; total < 1 || times.size() < kMinCalls;)
    total += times.emplace_back(getSeconds(call));
  return times;
}

static double getMedian(std::vector<double> times) {
  auto middle = times.begin() + llvm::size(times) / 2;
  std::ranges::nth_element(times, middle);
  return *middle;
}

void vitattn::printBenchmark(function_ref<void()> call, int64_t flops) {
  std::vector<double> times = repeat(call);
  double median = getMedian(times);
  llvm::outs() << llvm::formatv(
      "median {0:f4} ms, fastest {1:f4} ms, {2} calls, {3:f1} GFLOP/s\n",
      median * 1e3, *llvm::min_element(times) * 1e3, times.size(),
      double(flops) / median / 1e9);
}

namespace {
/// A pool that records how long each dispatch takes.
struct TimedPool {
  static void parallelFor(void *self, int64_t count, runtime::TaskFunction task,
                          void *closure) {
    auto &timed = *static_cast<TimedPool *>(self);
    timed.times[timed.next++ % timed.times.size()].push_back(getSeconds([&] {
      runtime::ThreadPool::parallelFor(&timed.pool, count, task, closure);
    }));
  }

  runtime::ThreadPool pool;
  std::vector<std::vector<double>> times;
  size_t next = 0;
};

struct KernelTotal {
  int64_t dispatches = 0;
  double seconds = 0, flops = 0;
};
} // namespace

int vitattn::printProfile(const Executable &model, const Arguments &arguments,
                          ArrayRef<int64_t> sizes, int threads) {
  TimedPool timed;
  timed.times.resize(model.dispatches.size());
  runtime::Plan plan{};
  if (int status = timed.pool.start(threads))
    return status;
  if (int status = model.prepare(timed.pool.getSize(), sizes.data(), &plan))
    return status;
  std::unique_ptr<void, void (*)(void *)> workspace(
      runtime::allocateWorkspace(plan.workspaceBytes), std::free);
  if (!workspace)
    return runtime::OutOfMemory;
  repeat([&] {
    model.execute(&plan, workspace.get(), TimedPool::parallelFor, &timed,
                  arguments.getTensors());
  });

  llvm::MapVector<StringRef, KernelTotal> kernels;
  KernelTotal all;
  for (auto [dispatch, times] :
       llvm::zip_equal(model.dispatches, timed.times)) {
    for (KernelTotal *total : {&kernels[dispatch.kernel], &all}) {
      ++total->dispatches;
      total->seconds += getMedian(times);
      total->flops += double(evaluate(dispatch.flops, model.signature, sizes));
    }
  }
  kernels["total"] = all;

  constexpr const char *kRow = "{0,-20} {1,5} {2,10:f4} {3,7:p1} {4,8}\n";
  llvm::outs() << llvm::formatv("{0,-20} {1,5} {2,10} {3,7} {4,8}\n", "kernel",
                                "runs", "ms", "share", "GFLOP/s");
  for (const auto &[name, total] : kernels) {
    std::string rate =
        llvm::formatv("{0:f1}", total.flops / total.seconds / 1e9);
    llvm::outs() << llvm::formatv(
        kRow, name, total.dispatches, total.seconds * 1e3,
        total.seconds / all.seconds, total.flops > 0 ? rate : "-");
  }
  return runtime::Success;
}
