//===- ThreadPool.h - The threads of a context ------------------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_THREADPOOL_H
#define VITATTN_RUNTIME_THREADPOOL_H

#include "vitattn/Runtime/Interface.h"

#include <atomic>
#include <sys/types.h>

namespace mlir::vitattn::runtime {

/// Runs parallel loops for one calling thread at a time, which is worker 0.
///
/// Each worker starts on its own contiguous share of a loop, so that it meets
/// the same data from one loop to the next, and then takes from the far end of
/// the others' shares. The caller waits for tasks, never for threads: a worker
/// that is asleep, descheduled or lost in a fork only leaves more to the rest.
/// So with more threads than cores, the surplus simply stays asleep.
class ThreadPool {
public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  /// Starts `threads - 1` threads; 0 stands for the cores that the process may
  /// use. Returns a status.
  int start(int threads);
  /// In the child of a fork, which has none of the threads, starts new ones.
  void recoverFromFork();
  int getSize() const { return size; }

  /// A `ParallelFor` whose `pool` is a started ThreadPool.
  static void parallelFor(void *pool, int64_t count, TaskFunction task,
                          void *closure);

private:
  struct Worker;

  int startThreads();
  void run(int64_t count, TaskFunction task, void *closure);
  void serve(int worker);
  void work(int worker);
  /// Starts a loop, and wakes a worker for each core that has none.
  void announce();

  // Written by the caller before a loop starts, and read by every worker.
  /// Counts the loops; idle workers watch it.
  alignas(64) std::atomic<uint32_t> generation = 0;
  std::atomic<bool> isStopping = false;
  TaskFunction task = nullptr;
  void *closure = nullptr;
  int64_t taskCount = 0;
  int64_t tasksPerClaim = 1;

  alignas(64) std::atomic<int64_t> unfinishedClaims = 0;
  std::atomic<int> sleepers = 0;

  // Fixed once the threads have started.
  alignas(64) Worker *workers = nullptr;
  int size = 1;
  int cores = 1;
  int startedThreads = 0;
  pid_t owner = 0;
};

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_THREADPOOL_H
