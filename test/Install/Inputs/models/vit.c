//===- vit.c - Checks a small ViT against PyTorch's stored result ---------===//

#include "vit.h"

#include <math.h>
#include <stdio.h>

enum { NpyHeaderBytes = 128, StateCount = 7 * 26 * 48 };

static float pixels[7 * 3 * 40 * 40], pooled[7 * 48];
static float states[StateCount];
static double expected[StateCount];

static int load(const char *path, void *values, size_t bytes) {
  FILE *file = fopen(path, "rb");
  return file && fseek(file, NpyHeaderBytes, SEEK_SET) == 0 &&
         fread(values, bytes, 1, file) == 1 && fclose(file) == 0;
}

int main(int argc, char **argv) {
  vit_context *context;
  if (argc != 3 || !load(argv[1], pixels, sizeof pixels) ||
      !load(argv[2], expected, sizeof expected) ||
      vit_create_from_file(1, WEIGHTS, &context) != 0 ||
      vit_run(context, pixels, states, pooled) != 0)
    return 1;
  vit_destroy(context);
  for (int index = 0; index < StateCount; ++index)
    if (!(fabs(states[index] - expected[index]) < 1e-4))
      return 2;
  return 0;
}
