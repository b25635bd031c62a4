//===- host-programs.c - A model inside demanding programs ----------------===//
//
// RUN: mkdir -p %t && vitattn-compile %S/Inputs/self-attention.mlir -o %t/m.o
// RUN: %c99 -I%t %s %t/m.o -lm -pthread -o %t/host && %t/host
//
//===----------------------------------------------------------------------===//

#define _POSIX_C_SOURCE 200809L // NOLINT: for alarm.

#include "m.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { Width = 8, Short = 37, Long = 1025, Callers = 8 };

static float x[Long * Width];

typedef struct Result {
  float y[Long * Width], p[Long * Long];
} Result;

static Result *serial[2];

static Result *allocateResult(void) { return calloc(1, sizeof(Result)); }

static void expectSerial(const Result *result, size_t tokens) {
  const Result *wanted = serial[tokens == Long];
  assert(!memcmp(result->y, wanted->y, tokens * Width * sizeof(float)));
  assert(!memcmp(result->p, wanted->p, tokens * tokens * sizeof(float)));
}

static void runAndCompare(m_context *context, int tokens, int calls) {
  Result *result = allocateResult();
  while (calls-- > 0) {
    assert(m_run(context, x, result->y, result->p, 1, tokens) == 0);
    expectSerial(result, tokens);
  }
  free(result);
}

static void *callWithOwnContext(void *unused) {
  m_context *context;
  assert(m_create(2, &context) == 0);
  runAndCompare(context, Short, 200);
  runAndCompare(context, Long, 1);
  m_destroy(context);
  return unused;
}

static void testManyCallersOnSmallStacks(void) {
  pthread_t callers[Callers];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  assert(pthread_attr_setstacksize(&attributes, 128 << 10) == 0);
  for (int i = 0; i < Callers; ++i)
    assert(!pthread_create(&callers[i], &attributes, callWithOwnContext, NULL));
  for (int i = 0; i < Callers; ++i)
    pthread_join(callers[i], NULL);
}

static void runBackwards(void *pool, int64_t count,
                         void (*task)(void *, int64_t, int), void *closure) {
  for (; count > 0; ++*(int *)pool) {
    --count;
    task(closure, count, (int)(count % 3));
  }
}

static void testOwnMemoryAndThreads(void) {
  Result *result = allocateResult();
  void *tensors[] = {x, result->y, result->p};
  int64_t sizes[] = {1, Long};
  int tasks = 0;
  m_plan plan;
  assert(m_prepare(3, sizes, &plan) == 0);
  char *workspace = malloc(plan.workspace_bytes + 1);
  assert(m_execute(&plan, workspace + 1, runBackwards, &tasks, tensors) == 0);
  assert(tasks > 1);
  expectSerial(result, Long);
  memset(result, 0, sizeof(Result));
  assert(m_execute(&plan, workspace, NULL, NULL, tensors) == 0);
  expectSerial(result, Long);
  free(workspace);
  free(result);
}

static int says(int status, const char *text) {
  return status != 0 && strstr(m_status_text(status), text);
}

static void testStatuses(void) {
  m_context *context;
  m_plan plan;
  void *tensors[] = {x, x, x};
  assert(says(m_create(1, NULL), "null"));
  assert(says(m_create(-1, &context), "threads") && !context);
  assert(says(m_run(NULL, x, x, x, 1, 1), "null"));
  assert(m_create(0, &context) == 0);
  assert(says(m_run(context, x, NULL, x, 1, 1), "null"));
  assert(says(m_run(context, x, x, x, 0, 1), "size"));
  assert(says(m_run(context, x, x, x, 1, -1), "size"));
  assert(says(m_run(context, x, x, x, INT64_MAX, INT64_MAX), "size"));
  assert(says(m_prepare(1, NULL, &plan), "null"));
  assert(says(m_execute(&plan, x, NULL, NULL, tensors), "plan"));
  assert(says(-5, "unknown"));
  m_destroy(context);
  m_destroy(NULL);
}

int main(void) {
  alarm(120); // A hang is a failure.
  for (int i = 0; i < Long * Width; ++i)
    x[i] = (float)(i * 37 % 101) / 101;
  m_context *context;
  assert(m_create(1, &context) == 0);
  for (int i = 0; i < 2; ++i) {
    serial[i] = allocateResult();
    assert(!m_run(context, x, serial[i]->y, serial[i]->p, 1, i ? Long : Short));
  }
  m_destroy(context);

  testManyCallersOnSmallStacks();
  testOwnMemoryAndThreads();
  testStatuses();
  return 0;
}
