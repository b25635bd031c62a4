//===- no-resources.c - Memory and threads that run out -------------------===//
//
// The linker sends the model's calls here, and each in turn is made to fail.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{compile} = vitattn-compile %S/Inputs/projections.mlir -o m.o
// DEFINE: %{wrap} = -Wl,--wrap={aligned_alloc,free,pthread_create,pthread_join}
// DEFINE: %{check} = %c99 -I. %s m.o %{wrap} -lm -pthread -o host && ./host
// RUN: %{compile} && %{check} | grep -x "4 4 5 5 4 0"
// RUN: %{compile} --dim=batch=2 --external-weights
// RUN: %{check} | grep -x "4 4 5 5 4 4 0"
//
// Those are all the ways in which it could take either.
//
// RUN: llvm-nm -u m.o | not grep -E "[cme]alloc|memalign|mmap|clone"
//
//===----------------------------------------------------------------------===//

#define _POSIX_C_SOURCE 200809L // NOLINT: for fork.

#include "m.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/// The request that brings this to 0 fails.
static int countdown;
static int liveBlocks, liveThreads;

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void __real_free(void *memory);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument);
int __real_pthread_join(pthread_t thread, void **result);

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
  if (--countdown == 0)
    return NULL;
  ++liveBlocks;
  return __real_aligned_alloc(alignment, bytes);
}

void __wrap_free(void *memory) {
  liveBlocks -= memory != NULL;
  __real_free(memory);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
  if (--countdown == 0)
    return EAGAIN;
  ++liveThreads;
  return __real_pthread_create(thread, attributes, start, argument);
}

int __wrap_pthread_join(pthread_t thread, void **result) {
  --liveThreads;
  return __real_pthread_join(thread, result);
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

static int run(m_context *context) {
  float x[] = {1, 2}, y[2] = {0};
  void *tensors[] = {x, y};
  const int64_t batch = 2;
  int status = m_run_array(context, tensors, &batch);
  assert(status != 0 || (y[0] == 12 && y[1] == 24));
  return status;
}

static void testChildWithoutThreads(void) {
  m_context *context = NULL;
  countdown = 0;
  assert(m_create(3, &context) == 0 && run(context) == 0);
  if (fork() == 0) {
    alarm(120);
    countdown = 2;
    assert(run(context) == 0 && countdown == 0);
    m_destroy(context);
    _exit(liveBlocks);
  }
  int status = 0;
  assert(wait(&status) > 0 && status == 0);
  m_destroy(context);
}

int main(void) {
  alarm(120); // A hang is a failure.
  testChildWithoutThreads();
  for (int failing = 1, status = -1; status != 0; ++failing) {
    countdown = failing;
    m_context *context = NULL;
    status = m_create(3, &context);
    assert((status == 0) == (context != NULL));
    if (context) {
      status = run(context);
      // A context outlives a call that failed.
      assert(status == 0 || run(context) == 0);
    }
    m_destroy(context);
    assert(liveBlocks == 0 && liveThreads == 0);
    printf("%d%c", status, status == 0 ? '\n' : ' ');
  }
  return 0;
}
