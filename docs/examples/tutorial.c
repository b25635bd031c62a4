//===- tutorial.c - Calls the compiled tutorial layer ---------------------===//
//
// Runs the layer on random data, compares it with the same formulas in double
// precision, and times it.
//
//===----------------------------------------------------------------------===//

#define _POSIX_C_SOURCE 199309L // NOLINT: for clock_gettime.

#include "tutorial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { B = 4, N = 16, E = 96, H = 8, D = E / H, Calls = 10000 };

static float x[B * N * E], wQKV[E * 3 * E], wOut[E * E], bOut[E];
static float output[B * N * E], weights[B * H * N * N];
static double exactOutput[B * N * E], exactWeights[B * H * N * N];

static void fill(float *values, int count, double deviation) {
  for (int i = 0; i < count; ++i)
    values[i] =
        (float)((rand() / (double)RAND_MAX - 0.5) * sqrt(12) * deviation);
}

/// Computes one head's weights for one query, and adds up the values.
static void attend(double (*qkv)[3 * E], int query, int head, double *p,
                   double *result) {
  double sum = 0;
  for (int key = 0; key < N; ++key) {
    double score = 0;
    for (int d = head * D; d < (head + 1) * D; ++d)
      score += qkv[query][d] * qkv[key][E + d];
    p[key] = exp(score / sqrt(D));
    sum += p[key];
  }
  for (int key = 0; key < N; ++key) {
    p[key] /= sum;
    for (int d = head * D; d < (head + 1) * D; ++d)
      result[d] += p[key] * qkv[key][2 * E + d];
  }
}

static void computeExactly(int sample) {
  double qkv[N][3 * E] = {{0}};
  for (int n = 0; n < N; ++n)
    for (int in = 0; in < E; ++in)
      for (int out = 0; out < 3 * E; ++out)
        qkv[n][out] +=
            (double)x[(sample * N + n) * E + in] * wQKV[in * 3 * E + out];

  for (int n = 0; n < N; ++n) {
    double heads[E] = {0};
    for (int h = 0; h < H; ++h)
      attend(qkv, n, h, &exactWeights[((sample * H + h) * N + n) * N], heads);
    for (int out = 0; out < E; ++out) {
      double sum = bOut[out];
      for (int in = 0; in < E; ++in)
        sum += heads[in] * wOut[in * E + out];
      exactOutput[(sample * N + n) * E + out] = sum;
    }
  }
}

static double getError(const float *actual, const double *exact, int count) {
  double difference = 0, norm = 0;
  for (int i = 0; i < count; ++i) {
    difference += pow(actual[i] - exact[i], 2);
    norm += pow(exact[i], 2);
  }
  return sqrt(difference / norm);
}

static double getSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(void) {
  fill(x, B * N * E, 1);
  fill(wQKV, E * 3 * E, 1 / sqrt(E));
  fill(wOut, E * E, 1 / sqrt(E));
  fill(bOut, E, 0.1);

  tutorial_context *context;
  int status = tutorial_create(/*threads=*/0, &context);
  double start = getSeconds();
  for (int call = 0; call < Calls && status == 0; ++call)
    status = tutorial_run(context, x, wQKV, wOut, bOut, output, weights);
  double seconds = getSeconds() - start;
  tutorial_destroy(context);
  if (status != 0) {
    fprintf(stderr, "error: %s\n", tutorial_status_text(status));
    return 1;
  }

  for (int sample = 0; sample < B; ++sample)
    computeExactly(sample);
  double outputError = getError(output, exactOutput, B * N * E);
  double weightsError = getError(weights, exactWeights, B * H * N * N);
  printf("output [%d, %d, %d], relative error %.1e against float64\n", B, N, E,
         outputError);
  printf("weights [%d, %d, %d, %d], relative error %.1e against float64\n", B,
         H, N, N, weightsError);
  printf("time %.1f microseconds a call\n", seconds / Calls * 1e6);
  return !(outputError <= 1e-5 && weightsError <= 1e-5);
}
