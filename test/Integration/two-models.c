//===- two-models.c - Models side by side in one program ------------------===//
//
// RUN: mkdir -p %t && cd %t
// RUN: sed s/2.0/3.0/ %S/Inputs/times.mlir > thrice.mlir
// RUN: vitattn-compile %S/Inputs/times.mlir -o twice.o
// RUN: vitattn-compile thrice.mlir -o thrice.o
// RUN: %c99 -I. %s twice.o thrice.o -lm -pthread -o both && ./both
//
// RUN: vitattn-compile %S/Inputs/times.mlir -o twice.so
// RUN: vitattn-compile thrice.mlir -o thrice.so
// RUN: %c99 -I. %s ./twice.so ./thrice.so -o both && ./both
// RUN: %c99 -I. %s ./thrice.so ./twice.so -o both && ./both
//
//===----------------------------------------------------------------------===//

#include "thrice.h"
#include "twice.h"

#include <assert.h>

int main(void) {
  twice_context *twice;
  thrice_context *thrice;
  float x = 7, doubled = 0, tripled = 0;
  assert(twice_create(2, &twice) == 0 && thrice_create(2, &thrice) == 0);
  assert(twice_run(twice, &x, &doubled) == 0 && doubled == 14);
  assert(thrice_run(thrice, &x, &tripled) == 0 && tripled == 21);
  twice_destroy(twice);
  thrice_destroy(thrice);
  return 0;
}
