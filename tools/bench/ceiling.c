//===- ceiling.c - The machine's peak f32 rate ----------------------------===//

#include <pthread.h>
#include <stddef.h>

#ifdef __AVX512F__
enum { Lanes = 16 };
#else
enum { Lanes = 8 };
#endif
/// Enough independent sums to fill every multiply-add unit.
enum { Sums = 12, Rounds = 2000000, MaxThreads = 1024 };

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

static void *multiplyAndAdd(void *unused) {
  Vector factor = {0}, sums[Sums] = {{0}};
  factor += 1e-6F;
  for (int round = 0; round < Rounds; ++round) {
#pragma GCC unroll 12
    for (int index = 0; index < Sums; ++index)
      __asm__ volatile("vfmadd231ps %1, %1, %0"
                       : "+v"(sums[index])
                       : "v"(factor));
  }
  return unused;
}

/// Does nothing but multiply and add on `threads` threads, and returns the
/// number of operations.
double runCeiling(int threads) {
  pthread_t others[MaxThreads];
  for (int index = 1; index < threads; ++index)
    pthread_create(&others[index], NULL, multiplyAndAdd, NULL);
  multiplyAndAdd(NULL);
  for (int index = 1; index < threads; ++index)
    pthread_join(others[index], NULL);
  return 2.0 * Lanes * Sums * Rounds * threads;
}
