//===- ThreadPool.cpp - The threads of a context --------------------------===//

#include "vitattn/Runtime/ThreadPool.h"

#include "vitattn/Runtime/Cores.h"

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <linux/futex.h>
#include <new>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

using namespace mlir::vitattn::runtime;

/// How long a thread spins before it gives up its core: longer than the gap
/// between two kernels, or between two calls in a loop.
static constexpr int64_t kSpinNanoseconds = 200'000;
/// Beyond this many tasks, a claim takes several.
static constexpr int64_t kMaxClaims = 1 << 20;

namespace {
/// The claims that are left of a worker's share.
struct alignas(8) Share {
  uint32_t begin = 0, end = 0;
};
} // namespace

struct alignas(64) ThreadPool::Worker {
  std::atomic<Share> share;
  ThreadPool *pool = nullptr;
  pthread_t thread{};
};

static int64_t getNanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

/// Slows a spinning thread down, for the sake of the others.
static void relax() {
#ifdef __aarch64__
  __asm__ volatile("isb"); // Most cores ignore `yield`.
#else
  __builtin_ia32_pause();
#endif
}

/// Spins until `isDone` or for a short while, and returns which.
template <typename Predicate>
static bool spinUntil(Predicate isDone) {
  constexpr int kSpinsPerClockRead = 64;
  for (int64_t deadline = 0;;) {
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      if (isDone())
        return true;
      relax();
    }
    int64_t now = getNanoseconds();
    if (deadline == 0)
      deadline = now + kSpinNanoseconds;
    else if (now > deadline)
      return false;
  }
}

int ThreadPool::start(int threads) {
  size = threads > 0 ? threads : countUsableCores();
  if (size == 1)
    return Success;
  workers = static_cast<Worker *>(
      std::aligned_alloc(alignof(Worker), size * sizeof(Worker)));
  return workers ? startThreads() : OutOfMemory;
}

void ThreadPool::recoverFromFork() {
  // Whatever threads cannot be started only leave more to the rest.
  if (workers && owner != getpid())
    startThreads();
}

int ThreadPool::startThreads() {
  for (int index = 0; index < size; ++index)
    new (&workers[index]) Worker{Share(), this};
  owner = getpid();
  cores = countAllowedCores();
  sleepers = 0;
  startedThreads = 0;

  // The threads inherit this mask, so the program's signals never go to them.
  // Their own faults must, or the program's handlers would be skipped.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  auto enter = [](void *argument) -> void * {
    auto *worker = static_cast<Worker *>(argument);
    worker->pool->serve(int(worker - worker->pool->workers));
    return nullptr;
  };
  for (; startedThreads < size - 1; ++startedThreads) {
    Worker &worker = workers[startedThreads + 1];
    if (pthread_create(&worker.thread, nullptr, enter, &worker) != 0)
      break;
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return startedThreads == size - 1 ? Success : CannotStartThread;
}

ThreadPool::~ThreadPool() {
  // The child of a fork has none of the threads.
  if (startedThreads > 0 && owner == getpid()) {
    isStopping = true;
    ++generation;
    syscall(SYS_futex, &generation, FUTEX_WAKE_PRIVATE, INT_MAX);
    for (int index = 1; index <= startedThreads; ++index)
      pthread_join(workers[index].thread, nullptr);
  }
  std::free(workers);
}

void ThreadPool::announce() {
  ++generation;
  if (int asleep = sleepers; asleep > 0 && size - asleep < cores)
    syscall(SYS_futex, &generation, FUTEX_WAKE_PRIVATE,
            cores - (size - asleep));
}

void ThreadPool::serve(int worker) {
  for (uint32_t seen = 0;;) {
    if (size - sleepers > cores ||
        !spinUntil([&] { return generation != seen; })) {
      ++sleepers;
      while (generation == seen)
        syscall(SYS_futex, &generation, FUTEX_WAIT_PRIVATE, seen, nullptr);
      --sleepers;
    }
    seen = generation;
    if (isStopping)
      return;
    work(worker);
  }
}

// A late worker may still be here when the next loop starts. That is harmless:
// it reads the loop's description only while it holds a claim, and a loop does
// not end until every claim has been reported.
void ThreadPool::work(int worker) {
  int64_t finished = 0;
  for (int turn = 0; turn < size; ++turn) {
    std::atomic<Share> &share = workers[(worker + turn) % size].share;
    bool isOwn = turn == 0;
    for (Share left = share; left.begin < left.end;) {
      Share rest = left;
      int64_t claim = isOwn ? rest.begin++ : --rest.end;
      if (!share.compare_exchange_weak(left, rest))
        continue;
      int64_t first = claim * tasksPerClaim;
      int64_t last = std::min(first + tasksPerClaim, taskCount);
      for (int64_t index = first; index < last; ++index)
        task(closure, index, worker);
      ++finished;
      left = share;
    }
  }
  if (finished > 0)
    unfinishedClaims -= finished;
}

void ThreadPool::run(int64_t count, TaskFunction newTask, void *newClosure) {
  if (size == 1 || count == 1) {
    for (int64_t index = 0; index < count; ++index)
      newTask(newClosure, index, 0);
    return;
  }

  task = newTask;
  closure = newClosure;
  taskCount = count;
  tasksPerClaim = count / kMaxClaims + 1;
  int64_t claims = (count + tasksPerClaim - 1) / tasksPerClaim;
  unfinishedClaims.store(claims, std::memory_order_relaxed);
  for (int index = 0; index < size; ++index)
    workers[index].share.store({uint32_t(claims * index / size),
                                uint32_t(claims * (index + 1) / size)},
                               std::memory_order_release);
  announce();

  work(0);
  auto isFinished = [&] { return unfinishedClaims == 0; };
  if (!spinUntil(isFinished))
    while (!isFinished())
      sched_yield();
}

void ThreadPool::parallelFor(void *pool, int64_t count, TaskFunction task,
                             void *closure) {
  static_cast<ThreadPool *>(pool)->run(count, task, closure);
}
