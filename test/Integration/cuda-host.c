//===- cuda-host.c - A model for a GPU inside a program -------------------===//
//
// The emulator is the driver. The model has run-time sizes, and then fixed
// ones.
//
// RUN: rm -rf %t && mkdir %t && cd %t && export LD_LIBRARY_PATH=%emulator
// DEFINE: %{compile} = vitattn-compile %S/Inputs/self-attention.mlir -o m.o
// DEFINE: %{link} = %c99 -I. %s m.o %emulator/libcuda.so.1 -o host
// RUN: %{compile} --target=cuda --gpu=sm_90a --dim=batch=2,tokens=20
// RUN: %{link} && ./host all
// RUN: env VITATTN_EMULATED_GPU=sm_80 ./host | grep "needs an H100"
// RUN: %{compile} --target=cuda && %{link} && ./host all
//
// A GPU that is missing or too old is a status.
//
// RUN: env VITATTN_EMULATED_GPU=none ./host | grep "no such GPU"
// RUN: env VITATTN_EMULATED_GPU=sm_75 ./host | grep "Ampere or later"
// RUN: env VITATTN_EMULATED_GPU=sm_86 ./host | grep success
//
// Without memory pools, only the calls that need one fail.
//
// RUN: env VITATTN_EMULATOR_NO_POOLS=1 ./host | grep "own workspace.*, 0 left"
// RUN: %{compile} --target=cuda --dim=batch=2,tokens=20 && %{link}
// RUN: env VITATTN_EMULATOR_NO_POOLS=1 ./host aligned
//
// The failure of any one driver call is a status, and leaks nothing.
//
// RUN: %{compile} --target=cuda --gpu=sm_90a && %{link}
// RUN: for n in $(seq 50); do VITATTN_EMULATOR_FAIL=$n ./host; done > log
// RUN: head -12 log | grep -c "driver reported" | grep -x 12
// RUN: not grep "driver reported.*, [1-9][0-9]* left" log
// RUN: tail -1 log | grep -x "success, 0 left"
//
//===----------------------------------------------------------------------===//

#include "m.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming)
int cuCtxPopCurrent_v2(void **context);
int cuCtxPushCurrent_v2(void *context);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuEmulatorLiveObjects(void);
int cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags);
int cuGraphLaunch(void *executable, void *stream);
int cuMemAlloc_v2(char **address, size_t bytes);
int cuMemFree_v2(char *address);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes);
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuStreamBeginCapture_v2(void *stream, int mode);
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamEndCapture(void *stream, void **graph);
// NOLINTEND(readability-identifier-naming)

enum { kBatch = 2, kTokens = 20, kWidth = 8, kRows = kBatch * kTokens };
static const int64_t kSizes[] = {kBatch, kTokens};
static const size_t kCounts[] = {kRows * kWidth, kRows *kWidth, kRows *kTokens};

/// Allocates the three tensors, each `offset` bytes past an aligned address.
static void allocate(void **tensors, size_t offset) {
  for (int index = 0; index < 3; ++index) {
    char *address = NULL;
    assert(cuMemAlloc_v2(&address, kCounts[index] * sizeof(float) + offset) ==
           0);
    tensors[index] = address + offset;
  }
}

static void fill(void *tensor, float value) {
  float values[kRows * kWidth];
  for (int index = 0; index < kRows * kWidth; ++index)
    values[index] = value;
  assert(cuMemcpyHtoD_v2(tensor, values, sizeof(values)) == 0);
}

static int isFilledWith(void *const *tensors, int index, float value) {
  float values[kRows * kTokens];
  assert(cuMemcpyDtoH_v2(values, tensors[index],
                         kCounts[index] * sizeof(float)) == 0);
  size_t close = 0;
  while (close < kCounts[index] && fabsf(values[close] - value) < 1e-5F * value)
    ++close;
  return close == kCounts[index];
}

/// Equal tokens attend to each other equally, and so give themselves.
static int isResultOf(void *const *tensors, float value) {
  return isFilledWith(tensors, 1, value) &&
         isFilledWith(tensors, 2, 1.0F / kTokens);
}

static void testCalls(m_context *context, size_t offset) {
  void *tensors[3], *stream = NULL, *graph = NULL, *executable = NULL;
  allocate(tensors, offset);
  assert(cuStreamCreate(&stream, 1) == 0);
  fill(tensors[0], 2);
  assert(m_run_array(context, tensors, kSizes, stream) == 0);
  assert(isResultOf(tensors, 2));

  // The emulator refuses a call that waits or allocates during a capture.
  fill(tensors[0], 3);
  assert(cuStreamBeginCapture_v2(stream, 0) == 0);
  assert(m_run_array(context, tensors, kSizes, stream) == 0);
  assert(cuStreamEndCapture(stream, &graph) == 0);
  assert(isResultOf(tensors, 2));
  assert(cuGraphInstantiateWithFlags(&executable, graph, 0) == 0);
  assert(cuGraphLaunch(executable, stream) == 0);
  assert(isResultOf(tensors, 3));

  size_t bytes = 0;
  char *workspace = NULL;
  fill(tensors[0], 4);
  assert(m_workspace_bytes(tensors, kSizes, &bytes) == 0);
  assert(cuMemAlloc_v2(&workspace, bytes + 1) == 0);
  assert(m_execute(context, workspace, bytes - 1, tensors, kSizes, stream) ==
         13);
  assert(m_execute(context, workspace + 1, bytes, tensors, kSizes, stream) ==
         0);
  assert(isResultOf(tensors, 4));

  assert(m_run_array(NULL, tensors, kSizes, stream) == 1);
  tensors[1] = NULL;
  assert(m_run_array(context, tensors, kSizes, stream) == 1);
}

/// Runs once, and checks nothing but the status.
static int tryCall(m_context *context) {
  void *primary = NULL;
  char *memory = NULL;
  int status = 0;
  if (cuDevicePrimaryCtxRetain(&primary, 0) != 0)
    return 0;
  if (cuCtxPushCurrent_v2(primary) == 0) {
    if (cuMemAlloc_v2(&memory, 8192) == 0) {
      void *tensors[] = {memory + 4, memory + 2052, memory + 4096};
      status = m_run_array(context, tensors, kSizes, NULL);
      cuMemFree_v2(memory);
    }
    cuCtxPopCurrent_v2(&primary);
  }
  cuDevicePrimaryCtxRelease_v2(0);
  return status;
}

/// A garbage collector, say, may destroy a model at any time.
static void testDuringAnotherCapture(void) {
  void *tensors[3], *stream = NULL, *graph = NULL;
  m_context *context = NULL;
  char *memory = NULL;
  allocate(tensors, sizeof(float));
  assert(cuStreamCreate(&stream, 1) == 0);
  assert(cuStreamBeginCapture_v2(stream, 0) == 0);
  assert(m_create(0, &context) == 0);
  assert(m_run_array(context, tensors, kSizes, NULL) == 0);
  m_destroy(context);
  assert(cuStreamEndCapture(stream, &graph) == 0);
  // The thread's own capture mode is as it was.
  assert(cuStreamBeginCapture_v2(stream, 0) == 0);
  assert(cuMemAlloc_v2(&memory, 4) == 900);
}

int main(int argc, char **argv) {
  m_context *context = NULL;
  int status = m_create(0, &context);
  assert((status == 0) == (context != NULL));
  if (argc == 1) {
    status = status == 0 ? tryCall(context) : status;
    m_destroy(context);
    printf("%s, %d left\n", m_status_text(status), cuEmulatorLiveObjects());
    return 0;
  }

  void *primary = NULL;
  m_context *other = NULL;
  assert(status == 0 && m_create(7, &other) == 11);
  assert(cuDevicePrimaryCtxRetain(&primary, 0) == 0);
  assert(cuCtxPushCurrent_v2(primary) == 0);
  testCalls(context, 0);
  if (strcmp(argv[1], "all") == 0) {
    testCalls(context, sizeof(float));
    testDuringAnotherCapture();
  }
  m_destroy(context);
  return 0;
}
