//===- ThreadPoolTest.cpp - The pool, under ThreadSanitizer ---------------===//

#include "vitattn/Runtime/ThreadPool.h"

#include "gtest/gtest.h"

#include <algorithm>
#include <thread>

using namespace mlir::vitattn::runtime;

/// Runs loops of many lengths on plain memory, so that any missing
/// synchronisation is a race.
static void runLoops(int threads, int loops) {
  struct Counts {
    std::vector<int> byTask, byWorker;
  };
  ThreadPool pool;
  ASSERT_EQ(pool.start(threads), Success);
  for (int loop = 0; loop < loops; ++loop) {
    // Now and then, let the workers fall asleep.
    if (loop % 64 == 63)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    int count = loop % 37;
    Counts counts{std::vector<int>(count), std::vector<int>(pool.getSize())};
    auto task = [](void *closure, int64_t index, int worker) {
      ++static_cast<Counts *>(closure)->byTask.at(index);
      ++static_cast<Counts *>(closure)->byWorker.at(worker);
    };
    ThreadPool::parallelFor(&pool, count, task, &counts);
    ASSERT_EQ(counts.byTask, std::vector<int>(count, 1));
  }
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (int threads : {0, 1, 2, 5})
    runLoops(threads, 2000);
}

TEST(ThreadPool, PoolsShareNothing) {
  std::vector<std::jthread> callers(8);
  for (std::jthread &caller : callers)
    caller = std::jthread(runLoops, 2, 200);
}

TEST(ThreadPool, ClaimsOfSeveralTasksCoverALongLoop) {
  ThreadPool pool;
  ASSERT_EQ(pool.start(2), Success);
  std::vector<char> visits((1 << 20) + 3);
  auto task = [](void *closure, int64_t index, int) {
    ++static_cast<char *>(closure)[index];
  };
  ThreadPool::parallelFor(&pool, std::ssize(visits), task, visits.data());
  EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
}
