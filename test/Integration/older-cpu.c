//===- older-cpu.c - A missing instruction set is a status ----------------===//
//
// REQUIRES: qemu
// RUN: mkdir -p %t && cd %t
// RUN: vitattn-compile %S/Inputs/times.mlir --cpu=x86-64-v4 -o m.o
// RUN: %c99 -I. %s m.o -lm -pthread -o host
// RUN: qemu-x86_64 -cpu Haswell ./host | FileCheck %s -DTEXT='lacks avx512f;'
// RUN: vitattn-compile %S/Inputs/times.mlir --cpu=x86-64-v3 -o m.o
// RUN: %c99 -I. %s m.o -lm -pthread -o host
// RUN: qemu-x86_64 -cpu Nehalem ./host | FileCheck %s -DTEXT='lacks avx;'
// RUN: qemu-x86_64 -cpu Haswell ./host | FileCheck %s -DTEXT=success
//
// CHECK-COUNT-2: [[TEXT]]
//
//===----------------------------------------------------------------------===//

#include "m.h"

#include <stdio.h>

int main(void) {
  m_plan plan;
  m_context *context;
  float x = 1, y;
  puts(m_status_text(m_prepare(1, NULL, &plan)));
  int status = m_create(1, &context);
  puts(m_status_text(status != 0 ? status : m_run(context, &x, &y)));
  m_destroy(context);
  return 0;
}
