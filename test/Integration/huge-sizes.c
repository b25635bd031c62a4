//===- huge-sizes.c - The workspace's size never wraps around -------------===//
//
// Each model has two run-time sizes. The product's scratch memory is hundreds
// of times its inputs, for every worker.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{check} = -o m.o && %c99 -I. %s m.o -lm -pthread -o host && ./host
// RUN: vitattn-compile %S/Inputs/product.mlir --schedule-for=x86-64-v4 %{check}
// RUN: vitattn-compile %S/Inputs/self-attention.mlir %{check}
// RUN: vitattn-compile %examples/uneven-heads.mlir --precision=i8 %{check}
//
//===----------------------------------------------------------------------===//

#include "m.h"

#include <assert.h>

enum { BadSize = 2 };

/// Returns the workspace's size, or the most for sizes that are refused.
static size_t getBytes(int workers, int firstBits, int secondBits) {
  // The largest sizes of that many bits.
  const int64_t sizes[] = {INT64_MAX >> (63 - firstBits),
                           INT64_MAX >> (63 - secondBits)};
  m_plan plan;
  int status = m_prepare(workers, sizes, &plan);
  assert(status == 0 ? plan.workspace_bytes < INT64_MAX : status == BadSize);
  return status == 0 ? plan.workspace_bytes : SIZE_MAX;
}

int main(void) {
  assert(getBytes(1024, 10, 10) < SIZE_MAX);
  for (int first = 2; first < 64; ++first) {
    for (int second = 1; second < 64; ++second) {
      size_t bytes = getBytes(1024, first, second);
      assert(bytes >= getBytes(1, first, second));
      assert(bytes >= getBytes(1024, first - 1, second));
      assert(second == 1 || bytes >= getBytes(1024, first, second - 1));
      assert(first + second < 47 || bytes == SIZE_MAX);
    }
  }
  return 0;
}
