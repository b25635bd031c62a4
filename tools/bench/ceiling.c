//===- ceiling.c - The machine's peak f32 and i16 rates -------------------===//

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

static void *multiplyAndAddF32(void *unused) {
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

static void *multiplyAndAddI16(void *unused) {
  // Only the registers' width matters to the instructions, not their C type.
  Vector factor = {0}, sums[Sums] = {{0}};
  factor += 1e-6F;
  for (int round = 0; round < Rounds; ++round) {
#pragma GCC unroll 12
    for (int index = 0; index < Sums; ++index) {
#if defined(__AVX512VNNI__)
      __asm__ volatile("vpdpwssd %1, %1, %0" : "+v"(sums[index]) : "v"(factor));
#elif defined(__AVXVNNI__)
      __asm__ volatile("%{vex%} vpdpwssd %1, %1, %0"
                       : "+x"(sums[index])
                       : "x"(factor));
#else
      Vector pairs;
      __asm__ volatile("vpmaddwd %2, %2, %1; vpaddd %1, %0, %0"
                       : "+v"(sums[index]), "=&v"(pairs)
                       : "v"(factor));
#endif
    }
  }
  return unused;
}

/// Runs `loop` on `threads` threads, and returns the number of lanes updated.
static double run(void *(*loop)(void *), int threads) {
  pthread_t others[MaxThreads];
  for (int index = 1; index < threads; ++index)
    pthread_create(&others[index], NULL, loop, NULL);
  loop(NULL);
  for (int index = 1; index < threads; ++index)
    pthread_join(others[index], NULL);
  return (double)Lanes * Sums * Rounds * threads;
}

/// These do nothing but multiply and add, and return the number of operations.
double runF32Ceiling(int threads) {
  return 2 * run(multiplyAndAddF32, threads);
}
double runI16Ceiling(int threads) {
  return 4 * run(multiplyAndAddI16, threads);
}
