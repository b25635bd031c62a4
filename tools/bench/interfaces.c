// Prints the median seconds of a call, for a model named "layer" whose input is
// on standard input. The arguments give each tensor's size in bytes.

#include "layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMaxTensors = 3, kMinCalls = 5, kMaxCalls = 1 << 20, kCacheLine = 64 };

static double getSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static int compare(const void *left, const void *right) {
  double difference = *(const double *)left - *(const double *)right;
  return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv) {
  void *tensors[kMaxTensors];
  for (int index = 1; index < argc; ++index)
    if (index > kMaxTensors ||
        posix_memalign(&tensors[index - 1], kCacheLine, atol(argv[index])))
      return 1;
  layer_context *context;
  if (argc < 2 || fread(tensors[0], atol(argv[1]), 1, stdin) != 1 ||
      layer_create(THREADS, &context))
    return 1;

  static double times[kMaxCalls];
  int calls = 0;
  for (double total = 0; calls < kMinCalls || (total < 1 && calls < kMaxCalls);
       total += times[calls++]) {
    double start = getSeconds();
    if (layer_run_array(context, tensors, NULL))
      return 1;
    times[calls] = getSeconds() - start;
  }
  layer_destroy(context);
  qsort(times, calls, sizeof(double), compare);
  printf("%g\n", times[calls / 2]);
}
