//===- Timing.cpp - Benchmarks and profiles -------------------------------===//

#include "Timing.h"

#include "vitattn/Dialect/VitAttn/IR/Precision.h"
#include "vitattn/Runtime/ThreadPool.h"
#include "vitattn/Runtime/Workspace.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <list>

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
/// The model in one precision, ready to call.
struct Candidate {
  Candidate(StringRef precision, std::unique_ptr<Executable> built,
            ArrayRef<reference::Tensor> inputs, ArrayRef<int64_t> sizes)
      : precision(precision), model(std::move(built)),
        arguments(model->signature, inputs, sizes) {}
  Candidate(const Candidate &) = delete;
  ~Candidate() { model->destroy(context); }

  int call() const {
    return model->run(context, arguments.getTensors(), arguments.getSizes());
  }

  StringRef precision;
  std::unique_ptr<Executable> model;
  Arguments arguments;
  runtime::Context *context = nullptr;
  std::vector<double> times;
};
} // namespace

/// Returns the largest relative error of any output, and of any row in one.
static std::pair<double, double>
findErrors(ArrayRef<reference::Tensor> outputs,
           ArrayRef<reference::Tensor> expected) {
  double whole = 0, worstRow = 0;
  for (auto [output, wanted] : llvm::zip_equal(outputs, expected)) {
    whole = std::max(whole, reference::getRelativeError(output, wanted));
    int64_t width = output.shape.empty() ? 1 : output.shape.back();
    reference::Tensor row({width}), wantedRow({width});
    for (int64_t first = 0; first < llvm::size(output.values); first += width) {
      std::copy_n(output.values.begin() + first, width, row.values.begin());
      std::copy_n(wanted.values.begin() + first, width,
                  wantedRow.values.begin());
      worstRow =
          std::max(worstRow, reference::getRelativeError(row, wantedRow));
    }
  }
  return {whole, worstRow};
}

/// Returns the formats of the model's products, in order of their first use.
static std::string listFormats(const Executable &model) {
  SmallVector<std::string> names;
  for (const Dispatch &dispatch : model.dispatches)
    if (!dispatch.format.empty() && !llvm::is_contained(names, dispatch.format))
      names.push_back(dispatch.format);
  return llvm::join(names, ", ");
}

LogicalResult vitattn::comparePrecisions(ModuleOp graph, CompileOptions options,
                                         ArrayRef<reference::Tensor> inputs,
                                         ArrayRef<int64_t> sizes, int threads) {
  std::list<Candidate> candidates;
  for (const Precision &precision : kPrecisions) {
    options.precision = precision.name;
    std::unique_ptr<Executable> model =
        Executable::load(graph.clone(), options);
    if (!model)
      return failure();
    Candidate &next = candidates.emplace_back(precision.name, std::move(model),
                                              inputs, sizes);
    int status = next.model->create(threads, &next.context);
    if (status == runtime::Success)
      status = next.call();
    if (status != runtime::Success)
      return emitError(graph.getLoc(), "cannot run: ")
             << next.model->getStatusText(status);
  }

  // They take turns, so that a busy moment of the machine slows all alike.
  constexpr int kRounds = 5;
  constexpr double kTurnSeconds = 0.1;
  for (int round = 0; round < kRounds; ++round)
    for (Candidate &candidate : candidates)
      for (double total = 0; total < kTurnSeconds;)
        total +=
            candidate.times.emplace_back(getSeconds([&] { candidate.call(); }));

  const Candidate &exact = candidates.front();
  SmallVector<reference::Tensor, 2> expected = exact.arguments.getOutputs();
  llvm::outs()
      << "precision          ms  speed-up     error  worst row  formats\n";
  for (const Candidate &candidate : candidates) {
    double seconds = getMedian(candidate.times);
    auto [whole, worstRow] =
        findErrors(candidate.arguments.getOutputs(), expected);
    llvm::outs() << llvm::formatv(
        "{0,-9}  {1,10:f3}  {2,7:f2}x  {3,8:e1}  {4,9:e1}  {5}\n",
        candidate.precision, seconds * 1e3, getMedian(exact.times) / seconds,
        whole, worstRow, listFormats(*candidate.model));
  }
  return success();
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
