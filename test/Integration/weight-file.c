//===- weight-file.c - Weights beside the object --------------------------===//
//
// RUN: rm -rf %t && mkdir -p %t && cd %t
// RUN: sed s/2.0/3.0/ %S/Inputs/times.mlir > other.mlir
// RUN: vitattn-compile other.mlir -o other.o --external-weights
// RUN: vitattn-compile %S/Inputs/times.mlir -o m.o --external-weights
// RUN: head -c 100 m.weights > short.weights
// RUN: cat m.weights m.h > long.weights
// RUN: head -c -1 m.weights > flipped.weights && printf x >> flipped.weights
// RUN: %c99 -I. %s m.o -lm -pthread -o host && ./host
//
// The bytes of format version 2 do not change, and version 1 still opens.
// RUN: cmp m.weights %S/Inputs/version-2.weights
// RUN: cp %S/Inputs/version-1.weights m.weights
// RUN: head -c -1 m.weights > flipped.weights && printf x >> flipped.weights
// RUN: ./host

#include "m.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static int refuses(const char *path, const char *text) {
  m_context *context;
  int status = m_create_from_file(2, path, &context);
  return status != 0 && !context && strstr(m_status_text(status), text);
}

int main(void) {
  float x = 7, y = 0;
  m_context *context;
  assert(m_create(1, &context) == 0);
  assert(m_run(context, &x, &y) == 0 && y == 14);
  m_destroy(context);

  assert(refuses("absent.weights", "cannot read"));
  assert(refuses(".", "cannot read"));
  assert(refuses("m.h", "not the .weights file"));
  assert(refuses("other.weights", "not the .weights file"));
  assert(refuses("short.weights", "damaged"));
  assert(refuses("long.weights", "damaged"));
  assert(refuses("flipped.weights", "damaged"));

  static uint64_t file[64], workspace[64];
  FILE *stream = fopen("m.weights", "rb");
  size_t bytes = fread(file, 1, sizeof(file), stream);
  fclose(stream);
  void *tensors[] = {&y, &x};
  m_plan plan;
  assert(m_prepare(1, NULL, &plan) == 0 &&
         plan.workspace_bytes <= sizeof(workspace));
  assert(m_execute(&plan, workspace, NULL, NULL, tensors) != 0);
  assert(m_attach_weights(&plan, file, bytes - 1) != 0);
  assert(m_attach_weights(&plan, file, bytes) == 0);
  assert(m_execute(&plan, workspace, NULL, NULL, tensors) == 0 && x == 28);
  return 0;
}
