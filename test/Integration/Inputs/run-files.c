//===- run-files.c - Runs any model on files of raw bytes -----------------===//
//
// usage: host THREADS SIZE... -- TENSOR...
//
// Each tensor's file is read before the call, and written back after it. With 0
// threads the call goes through a plan, and otherwise through a context.
//
//===----------------------------------------------------------------------===//

#include "m.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MaxArguments = 16 };

static void *readFile(const char *path, size_t *bytes) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return NULL;
  fseek(file, 0, SEEK_END);
  *bytes = ftell(file);
  rewind(file);
  void *contents = malloc(*bytes);
  assert(fread(contents, 1, *bytes, file) == *bytes);
  fclose(file);
  return contents;
}

static void check(int status) {
  if (status == 0)
    return;
  puts(m_status_text(status));
  exit(1);
}

static void runWithPlan(void *const *tensors, const int64_t *sizes) {
  m_plan plan;
  check(m_prepare(1, sizes, &plan));
  size_t bytes = 0;
  void *weights = readFile("m.weights", &bytes);
  if (weights)
    check(m_attach_weights(&plan, weights, bytes));
  check(m_execute(&plan, malloc(plan.workspace_bytes), NULL, NULL, tensors));
}

static void runWithContext(int threads, void *const *tensors,
                           const int64_t *sizes) {
  m_context *context;
  check(m_create(threads, &context));
  check(m_run_array(context, tensors, sizes));
  m_destroy(context);
}

int main(int argc, char **argv) {
  int64_t sizes[MaxArguments];
  void *tensors[MaxArguments];
  size_t bytes[MaxArguments];
  int threads = atoi(argv[1]), next = 2;
  for (; strcmp(argv[next], "--") != 0; ++next)
    sizes[next - 2] = atoll(argv[next]);
  char **paths = argv + next + 1;
  int count = argc - next - 1;
  for (int index = 0; index < count; ++index)
    tensors[index] = readFile(paths[index], &bytes[index]);

  if (threads == 0)
    runWithPlan(tensors, sizes);
  else
    runWithContext(threads, tensors, sizes);

  for (int index = 0; index < count; ++index) {
    FILE *file = fopen(paths[index], "wb");
    assert(fwrite(tensors[index], 1, bytes[index], file) == bytes[index]);
    fclose(file);
  }
  return 0;
}
