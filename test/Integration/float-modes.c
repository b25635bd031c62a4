//===- float-modes.c - The caller's floating-point modes ------------------===//
//
// A result does not depend on them, and a call leaves them as they were.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: cp %S/../Import/Inputs/models/deit/model.onnx .
// DEFINE: %{compile} = vitattn-compile model.onnx -o m.o
// DEFINE: %{run} = %c99 -I. %s m.o -lm -pthread -o host && ./host
// RUN: %{compile} && %{run}
// RUN: %{compile} --precision=i16 && %{run}
// RUN: %{compile} --precision=i8 && %{run}
//
//===----------------------------------------------------------------------===//

#include "m.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

/// More floats than the model's input or its output has.
enum { Count = 1 << 18 };
/// Fields of MXCSR.
enum {
  Flags = 0x3F,
  Standard = 0x1F80,
  RoundUp = 0x4000,
  FlushToZero = 0x8040,
  TrapOnAll = 0
};

static float x[Count], wanted[Count], actual[Count];

/// Stands for a caller's pool whose threads have modes of their own.
static void runInOtherModes(void *pool, int64_t count,
                            void (*task)(void *, int64_t, int), void *closure) {
  (void)pool;
  _mm_setcsr(Standard | RoundUp);
  for (int64_t index = 0; index < count; ++index)
    task(closure, index, 0);
  assert((_mm_getcsr() & ~Flags) == (Standard | RoundUp));
  _mm_setcsr(Standard);
}

int main(void) {
  for (int index = 0; index < Count; ++index)
    x[index] = (float)(index * 37 % 101) / 50 - 1;
  m_context *early = NULL, *late = NULL;
  assert(m_create(2, &early) == 0 && m_run(early, x, wanted) == 0);

  const unsigned modes[] = {Standard | RoundUp, Standard | FlushToZero,
                            TrapOnAll};
  for (int index = 0; index < 3; ++index) {
    _mm_setcsr(modes[index]);
    // This context's threads inherit the mode, and the other's do not.
    assert(m_create(2, &late) == 0);
    for (int turn = 0; turn < 2; ++turn) {
      assert(m_run(turn ? late : early, x, actual) == 0);
      assert((_mm_getcsr() & ~Flags) == modes[index]);
      assert(memcmp(actual, wanted, sizeof(actual)) == 0); // NOLINT: as bits.
    }
    m_destroy(late);
  }
  m_destroy(early);

  m_plan plan;
  assert(m_prepare(1, NULL, &plan) == 0);
  void *workspace = malloc(plan.workspace_bytes), *tensors[] = {x, actual};
  assert(m_execute(&plan, workspace, runInOtherModes, NULL, tensors) == 0);
  assert(memcmp(actual, wanted, sizeof(actual)) == 0); // NOLINT: as bits.
  free(workspace);
}
