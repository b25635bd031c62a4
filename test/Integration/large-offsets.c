//===- large-offsets.c - Weights past 2^31 elements -----------------------===//
//
// REQUIRES: large
// RUN: mkdir -p %t && vitattn-compile %S/Inputs/self-attention.mlir -o %t/m.o
// RUN: %c99 -I%t %s %t/m.o -lm -pthread -o %t/host && %t/host
//
//===----------------------------------------------------------------------===//

#include "m.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

int main(void) {
  const size_t heads = 16, tokens = 11586, rows = heads * tokens;
  float *x = calloc(rows * 8, sizeof(float)),
        *y = calloc(rows * 8, sizeof(float));
  float *p = calloc(rows * tokens, sizeof(float));
  // The last query scores 1 against itself and 0 against the others.
  x[rows * 8 - 1] = 1;
  m_context *context;
  assert(m_create(0, &context) == 0);
  assert(m_run(context, x, y, p, (int64_t)heads, (int64_t)tokens) == 0);
  double sum = (double)tokens - 1 + exp(1);
  const float *lastRow = p + (rows - 1) * tokens;
  for (size_t key = 0; key < tokens; ++key)
    assert(fabs(lastRow[key] * sum / exp(key == tokens - 1) - 1) < 1e-5);
  return 0;
}
