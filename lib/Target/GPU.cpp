//===- GPU.cpp - What the compiler knows about a GPU ----------------------===//

#include "vitattn/Target/GPU.h"

using namespace mlir;
using namespace mlir::vitattn;

const GPU *GPU::find(StringRef name) {
  // An A100 has 163 KB, but sm_86, sm_89 and sm_120 run the same code.
  static constexpr GPU kGPUs[] = {{"sm_80", false, 80, 99 << 10, 108, 1024},
                                  {"sm_90a", true, 90, 227 << 10, 132, 2048}};
  for (const GPU &gpu : kGPUs)
    if (gpu.name == name)
      return &gpu;
  return nullptr;
}

int64_t GPU::getTileBytes(int64_t rows, int64_t columns, Type element) {
  return int64_t(llvm::alignTo(pad(rows) * pad(columns) *
                                   element.getIntOrFloatBitWidth() / 8,
                               kTileAlignment));
}
