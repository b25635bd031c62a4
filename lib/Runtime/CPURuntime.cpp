//===- CPURuntime.cpp - The C interface of a model for a CPU --------------===//
//
// This file and the thread pool are built to bitcode and linked into every
// model. They run before the CPU has been checked and must not need the C++
// library, so they use only its headers.
//
//===----------------------------------------------------------------------===//

#include "CPUFeatures.h"
#include "FloatModes.h"
#include "Model.h"

#include "vitattn/Runtime/ThreadPool.h"
#include "vitattn/Runtime/Workspace.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>

using namespace mlir::vitattn::runtime;

static constexpr int64_t kMaxScratchBytes = int64_t(1) << 62;

using WorkspaceFunction = int64_t (*)(const int64_t *sizes, int64_t workers);
/// Calls `parallelFor` once for each dispatch, in order.
using RunFunction = void (*)(void *const *tensors, const int64_t *sizes,
                             void *workspace, const void *weights,
                             ParallelFor parallelFor, void *pool);

// What the compiler generates besides Model.h: a variant of the model for each
// CPU that it was compiled for, from the most capable to the least.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
extern const int64_t vitattn_variant_count;
/// The instruction sets that the kernels use, by position in CPUFeatures.def.
uint64_t vitattn_variant_features(int64_t variant);
uint64_t vitattn_variant_weight_offset(int64_t variant);
WorkspaceFunction vitattn_variant_workspace_function(int64_t variant);
RunFunction vitattn_variant_run_function(int64_t variant);
}
// NOLINTEND(readability-identifier-naming)

struct mlir::vitattn::runtime::Context {
  ThreadPool pool;
  int64_t variant = 0;
  void *workspace = nullptr;
  size_t capacity = 0;
  /// The contents of the weight file, if the model has one.
  void *weightFile = nullptr;
};

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

/// Finds the first variant that this CPU can run, or else names what it lacks
/// for the last.
static int chooseVariant(int64_t &variant) {
  uint64_t present = detectCPUFeatures(), missing = 0;
  for (variant = 0; variant < vitattn_variant_count; ++variant) {
    missing = vitattn_variant_features(variant) & ~present;
    if (missing == 0)
      return Success;
  }
  return MissingCPUFeature + std::countr_zero(missing);
}

static int makePlan(int64_t variant, int workers, const int64_t *sizes,
                    Plan &plan) {
  if (int status = checkSizes(sizes))
    return status;
  // With those sizes all is far within 64 bits, but for the workers' scratch.
  WorkspaceFunction getBytes = vitattn_variant_workspace_function(variant);
  int64_t shared = getBytes(sizes, 0), scratch = getBytes(sizes, 1) - shared;
  if (scratch > kMaxScratchBytes / workers)
    return BadSize;
  plan.cpu = variant;
  std::copy_n(sizes, vitattn_model_size_count, plan.sizes);
  plan.weights = getWeightFileBytes() == 0 ? vitattn_model_weights : nullptr;
  plan.workspaceBytes = shared + scratch * workers + kCacheLine;
  return Success;
}

//===----------------------------------------------------------------------===//
// With the caller's memory and threads
//===----------------------------------------------------------------------===//

extern "C" int vitattn_api_prepare(int workers, const int64_t *sizes,
                                   Plan *plan) {
  if (!plan)
    return NullPointer;
  *plan = {};
  if (workers < 1 || workers > kMaxThreads)
    return BadThreadCount;
  int64_t variant = 0;
  if (int status = chooseVariant(variant))
    return status;
  return makePlan(variant, workers, sizes, *plan);
}

extern "C" int vitattn_api_attach_weights(Plan *plan, const void *file,
                                          size_t bytes) {
  if (!plan || !file)
    return NullPointer;
  if (getWeightFileBytes() == 0 ||
      reinterpret_cast<uintptr_t>(file) % sizeof(uint64_t) != 0)
    return WrongWeights;
  int status = checkWeightFile(file, bytes);
  if (status == Success)
    plan->weights = skipHeader(file);
  return status;
}

static void runSerially(void *, int64_t count, TaskFunction task,
                        void *closure) {
  for (int64_t index = 0; index < count; ++index)
    task(closure, index, 0);
}

namespace {
/// The threads that a caller lends to a call.
struct Threads {
  ParallelFor parallelFor;
  void *pool;
};
} // namespace

/// Each task sets the floating-point modes for itself, since nothing else of
/// ours runs on a caller's threads.
static void runInStandardModes(void *threads, int64_t count, TaskFunction task,
                               void *closure) {
  struct Kernel {
    TaskFunction task;
    void *closure;
  } kernel{task, closure};
  auto runTask = [](void *wrapped, int64_t index, int worker) {
    StandardFloatModes modes;
    auto *inner = static_cast<Kernel *>(wrapped);
    inner->task(inner->closure, index, worker);
  };
  auto [parallelFor, pool] = *static_cast<Threads *>(threads);
  parallelFor(pool, count, runTask, &kernel);
}

extern "C" int vitattn_api_execute(const Plan *plan, void *workspace,
                                   ParallelFor parallelFor, void *pool,
                                   void *const *tensors) {
  if (!plan || !workspace || !areTensors(tensors))
    return NullPointer;
  if (plan->workspaceBytes == 0 || !plan->weights)
    return BadPlan;
  size_t padding = -reinterpret_cast<uintptr_t>(workspace) % kCacheLine;
  int64_t variant = plan->cpu;
  const char *weights = static_cast<const char *>(plan->weights) +
                        vitattn_variant_weight_offset(variant);
  Threads threads{parallelFor ? parallelFor : runSerially, pool};
  vitattn_variant_run_function(variant)(
      tensors, plan->sizes, static_cast<char *>(workspace) + padding, weights,
      runInStandardModes, &threads);
  return Success;
}

//===----------------------------------------------------------------------===//
// With a context
//===----------------------------------------------------------------------===//

/// Plans a call, and grows the workspace if the call needs more.
static int reserve(Context &context, const int64_t *sizes, Plan &plan) {
  if (int status =
          makePlan(context.variant, context.pool.getSize(), sizes, plan))
    return status;
  if (context.weightFile)
    plan.weights = skipHeader(context.weightFile);
  if (plan.workspaceBytes <= context.capacity)
    return Success;
  std::free(context.workspace);
  context.workspace = allocateWorkspace(plan.workspaceBytes);
  context.capacity = context.workspace ? plan.workspaceBytes : 0;
  return context.workspace ? Success : OutOfMemory;
}

extern "C" int vitattn_api_create(int threads, Context **context) {
  return vitattn_api_create_from_file(threads, vitattn_model_file_name,
                                      context);
}

extern "C" int vitattn_api_create_from_file(int threads,
                                            const char *weightsPath,
                                            Context **context) {
  if (context)
    *context = nullptr;
  if (!context || !weightsPath)
    return NullPointer;
  if (threads < 0 || threads > kMaxThreads)
    return BadThreadCount;
  int64_t variant = 0;
  if (int status = chooseVariant(variant))
    return status;

  void *memory = std::aligned_alloc(alignof(Context), sizeof(Context));
  if (!memory)
    return OutOfMemory;
  auto *created = new (memory) Context;
  created->variant = variant;
  int status = created->pool.start(threads);
  if (status == Success && getWeightFileBytes() > 0)
    status = readWeightFile(weightsPath, created->weightFile);
  if (Plan plan{}; status == Success && vitattn_model_size_count == 0)
    status = reserve(*created, nullptr, plan);
  if (status == Success)
    *context = created;
  else
    vitattn_api_destroy(created);
  return status;
}

extern "C" int vitattn_api_run_array(Context *context, void *const *tensors,
                                     const int64_t *sizes) {
  if (!context)
    return NullPointer;
  Plan plan{};
  if (int status = reserve(*context, sizes, plan))
    return status;
  context->pool.recoverFromFork();
  return vitattn_api_execute(&plan, context->workspace, ThreadPool::parallelFor,
                             &context->pool, tensors);
}

extern "C" void vitattn_api_destroy(Context *context) {
  if (!context)
    return;
  std::free(context->workspace);
  std::free(context->weightFile);
  context->~Context();
  std::free(context);
}

extern "C" const char *vitattn_api_status_text(int status) {
  switch (status) {
  case BadThreadCount:
    return "the number of threads is out of range; use 1 to 1024";
  case CannotStartThread:
    return "cannot start a thread; ask for fewer";
  case BadPlan:
    return "the plan was not prepared successfully, or lacks its weights";
  default:
    break;
  }
  const char *text = getMissingFeatureText(status);
  return text ? text : getCommonStatusText(status);
}
