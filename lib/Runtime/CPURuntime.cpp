//===- CPURuntime.cpp - The C interface of a model for a CPU --------------===//
//
// This file and the thread pool are built to bitcode and linked into every
// model. They run before the CPU has been checked and must not need the C++
// library, so they use only its headers.
//
//===----------------------------------------------------------------------===//

#include "Model.h"

#include "vitattn/Runtime/ThreadPool.h"
#include "vitattn/Runtime/Workspace.h"

#include <algorithm>
#include <cpuid.h>
#include <cstdlib>
#include <new>

using namespace mlir::vitattn::runtime;

// What the compiler generates besides Model.h.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
/// The instruction sets that the kernels use, by position in CPUFeatures.def.
extern const uint64_t vitattn_model_features;
int64_t vitattn_model_workspace_bytes(const int64_t *sizes, int64_t workers);
/// Calls `parallelFor` once for each dispatch, in order.
void vitattn_model_run(void *const *tensors, const int64_t *sizes,
                       void *workspace, const void *weights,
                       ParallelFor parallelFor, void *pool);
}
// NOLINTEND(readability-identifier-naming)

struct mlir::vitattn::runtime::Context {
  ThreadPool pool;
  void *workspace = nullptr;
  size_t capacity = 0;
  /// The contents of the weight file, if the model has one.
  void *weightFile = nullptr;
};

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

namespace {
struct CPUIDLeaf {
  explicit CPUIDLeaf(unsigned leaf) {
    __get_cpuid_count(leaf, 0, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};
} // namespace

static int checkCPU() {
  const CPUIDLeaf leaf1(1), leaf7(7);
  unsigned enabled = 0;
  if (leaf1.ecx & bit_OSXSAVE)
    __asm__ volatile("xgetbv" : "=a"(enabled) : "c"(0) : "edx");

  int position = 0;
#define CPU_FEATURE(name, number, reg, bit, xcr0)                              \
  if ((vitattn_model_features >> position & 1) &&                              \
      !((leaf##number.reg >> (bit) & 1) && (enabled & (xcr0)) == (xcr0)))      \
    return MissingCPUFeature + position;                                       \
  ++position;
#include "vitattn/Runtime/CPUFeatures.def"
  return Success;
}

static int makePlan(int workers, const int64_t *sizes, Plan &plan) {
  if (int status = checkSizes(sizes))
    return status;
  std::copy_n(sizes, vitattn_model_size_count, plan.sizes);
  plan.weights = getWeightFileBytes() == 0 ? vitattn_model_weights : nullptr;
  plan.workspaceBytes =
      vitattn_model_workspace_bytes(sizes, workers) + kCacheLine;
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
  if (int status = checkCPU())
    return status;
  return makePlan(workers, sizes, *plan);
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

extern "C" int vitattn_api_execute(const Plan *plan, void *workspace,
                                   ParallelFor parallelFor, void *pool,
                                   void *const *tensors) {
  if (!plan || !workspace || !areTensors(tensors))
    return NullPointer;
  if (plan->workspaceBytes == 0 || !plan->weights)
    return BadPlan;
  size_t padding = -reinterpret_cast<uintptr_t>(workspace) % kCacheLine;
  vitattn_model_run(tensors, plan->sizes,
                    static_cast<char *>(workspace) + padding, plan->weights,
                    parallelFor ? parallelFor : runSerially, pool);
  return Success;
}

//===----------------------------------------------------------------------===//
// With a context
//===----------------------------------------------------------------------===//

/// Plans a call, and grows the workspace if the call needs more.
static int reserve(Context &context, const int64_t *sizes, Plan &plan) {
  if (int status = makePlan(context.pool.getSize(), sizes, plan))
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
  if (int status = checkCPU())
    return status;

  void *memory = std::aligned_alloc(alignof(Context), sizeof(Context));
  if (!memory)
    return OutOfMemory;
  auto *created = new (memory) Context;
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
  int position = 0;
#define CPU_FEATURE(name, number, reg, bit, xcr0)                              \
  if (status == MissingCPUFeature + position++)                                \
    return "this CPU lacks " name "; compile the model with another --cpu";
#include "vitattn/Runtime/CPUFeatures.def"
  return getCommonStatusText(status);
}
