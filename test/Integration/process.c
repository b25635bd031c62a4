//===- process.c - What a context does to its process ---------------------===//
//
// RUN: mkdir -p %t && vitattn-compile %S/Inputs/self-attention.mlir -o %t/m.o
// RUN: %c99 -I%t %s %t/m.o -lm -pthread -o %t/host && %t/host
//
//===----------------------------------------------------------------------===//

#define _GNU_SOURCE // NOLINT: for all but C99.

#include "m.h"

#include <assert.h>
#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { Threads = 3, Batch = 4, Tokens = 100, Width = 8 };

typedef struct Result {
  float y[Batch * Tokens * Width], p[Batch * Tokens * Tokens];
} Result;

static float x[Batch * Tokens * Width];
static Result wanted, actual;

static void runAndCompare(m_context *context) {
  memset(&actual, 0xFF, sizeof(actual));
  assert(m_run(context, x, actual.y, actual.p, Batch, Tokens) == 0);
  assert(memcmp(&actual, &wanted, sizeof(actual)) == 0);
}

/// Returns a number from a line of a thread's or the process's status file.
static unsigned long readStatus(const char *folder, const char *format) {
  char text[512];
  unsigned long number = 0;
  snprintf(text, sizeof(text), "/proc/self/%s/status", folder);
  FILE *file = fopen(text, "r");
  while (fgets(text, sizeof(text), file) && sscanf(text, format, &number) < 1)
    continue;
  fclose(file);
  return number;
}

/// Sums what `measure` makes of the folder of each thread but the main one.
static unsigned long sumOverWorkers(unsigned long (*measure)(const char *)) {
  unsigned long sum = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) {
    char folder[300];
    snprintf(folder, sizeof(folder), "task/%s", task->d_name);
    if (task->d_name[0] != '.' && atoi(task->d_name) != getpid())
      sum += measure(folder);
  }
  closedir(tasks);
  return sum;
}

static unsigned long isAsleep(const char *thread) {
  return readStatus(thread, "State: %c") == 'S';
}

static unsigned long countSleeps(const char *thread) {
  return readStatus(thread, "voluntary_ctxt_switches: %lu");
}

static void waitForSleep(void) {
  while (sumOverWorkers(isAsleep) < Threads - 1)
    usleep(1000);
}

static void testIdleThreadsNeverWake(m_context *context) {
  runAndCompare(context);
  // A thread that spun, or woke now and then, would never leave this loop.
  unsigned long sleeps = 0;
  do {
    waitForSleep();
    sleeps = sumOverWorkers(countSleeps);
    usleep(300000);
  } while (sumOverWorkers(countSleeps) != sleeps);
  runAndCompare(context);
}

static unsigned long takesOnlyItsOwnFaults(const char *thread) {
  unsigned long blocked = readStatus(thread, "SigBlk: %lx");
  const int ours[] = {SIGINT, SIGTERM, SIGCHLD, SIGALRM, SIGUSR1, SIGRTMIN};
  for (size_t index = 0; index < sizeof(ours) / sizeof(*ours); ++index)
    assert(blocked >> (ours[index] - 1) & 1);
  return !(blocked >> (SIGSEGV - 1) & 1) && !(blocked >> (SIGBUS - 1) & 1);
}

static void testSignals(void) {
  waitForSleep();
  assert(sumOverWorkers(takesOnlyItsOwnFaults) == Threads - 1);
  assert(readStatus(".", "SigBlk: %lx") >> (SIGUSR1 - 1) & 1);
  assert(!(readStatus(".", "SigBlk: %lx") >> (SIGALRM - 1) & 1));
}

static void testFork(m_context *context, int generations, int childRuns) {
  pid_t child = fork();
  if (child == 0) {
    alarm(120);
    if (childRuns) {
      runAndCompare(context);
      assert(readStatus(".", "Threads: %lu") == Threads);
      testSignals();
    }
    if (generations > 1)
      testFork(context, generations - 1, 1);
    m_destroy(context);
    _exit(0);
  }
  int status = 0;
  assert(waitpid(child, &status, 0) == child && status == 0);
  runAndCompare(context);
}

static void testManyCallsTakeNoMemory(m_context *context) {
  unsigned long mapped = readStatus(".", "VmSize: %lu");
  size_t allocated = mallinfo2().uordblks;
  for (int call = 0; call < 100000; ++call)
    assert(!m_run(context, x, actual.y, actual.p, 1 + call % 2, 1 + call % 7));
  assert(mallinfo2().uordblks == allocated);
  assert(readStatus(".", "VmSize: %lu") == mapped);
  runAndCompare(context);
}

int main(void) {
  alarm(120); // A hang is a failure.
  for (int index = 0; index < Batch * Tokens * Width; ++index)
    x[index] = (float)(index * 37 % 101) / 101;
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, SIGUSR1);
  sigprocmask(SIG_SETMASK, &own, NULL);

  m_context *context = NULL;
  assert(m_create(Threads, &context) == 0);
  assert(m_run(context, x, wanted.y, wanted.p, Batch, Tokens) == 0);
  testFork(context, 2, 1);
  testIdleThreadsNeverWake(context);
  testSignals();
  testFork(context, 1, 0);
  testFork(context, 2, 0);
  testManyCallsTakeNoMemory(context);
  m_destroy(context);
  return 0;
}
