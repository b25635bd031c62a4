//===- Interface.h - The C interface of a compiled model --------*- C++ -*-===//
//
// The runtime defines these functions with the prefix `vitattn_api`, which the
// compiler replaces by the model's name. The generated header declares the same
// for users; docs/c-interface.md describes it.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_RUNTIME_INTERFACE_H
#define VITATTN_RUNTIME_INTERFACE_H

#include "vitattn/Runtime/Status.h"

#include <cstddef>
#include <cstdint>

namespace mlir::vitattn::runtime {

inline constexpr int kMaxThreads = 1024;

/// Runs task number `index`. No two tasks that run at once share a `worker`.
using TaskFunction = void (*)(void *closure, int64_t index, int worker);
/// Runs tasks 0 to `count - 1`, and returns when all have finished.
using ParallelFor = void (*)(void *pool, int64_t count, TaskFunction task,
                             void *closure);

/// Proof that the CPU and a set of sizes have been checked.
struct Plan {
  size_t workspaceBytes;
  int64_t sizes[kMaxSizes];
  const void *weights;
  /// Which of the model's CPUs it runs the code for, from 0.
  int64_t cpu;
};

struct Context;

// The names follow the C interface.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int vitattn_api_create(int threads, Context **context);
int vitattn_api_create_from_file(int threads, const char *weightsPath,
                                 Context **context);
int vitattn_api_run_array(Context *context, void *const *tensors,
                          const int64_t *sizes);
void vitattn_api_destroy(Context *context);
const char *vitattn_api_status_text(int status);
int vitattn_api_prepare(int workers, const int64_t *sizes, Plan *plan);
int vitattn_api_attach_weights(Plan *plan, const void *file, size_t bytes);
int vitattn_api_execute(const Plan *plan, void *workspace,
                        ParallelFor parallelFor, void *pool,
                        void *const *tensors);
}
// NOLINTEND(readability-identifier-naming)

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_INTERFACE_H
