//===- GPU.cpp - What the compiler knows about a GPU ----------------------===//

#include "vitattn/Target/GPU.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::vitattn;

FailureOr<GPU> GPU::get(StringRef name, Location loc) {
  // An A100 has 163 KB, but sm_86, sm_89 and sm_120 run the same code.
  static constexpr GPU kGPUs[] = {{"sm_80", false, 80, 99 << 10, 108, 1024},
                                  {"sm_90a", true, 90, 227 << 10, 132, 2048}};
  for (const GPU &gpu : kGPUs)
    if (gpu.name == name)
      return gpu;
  if (name.empty())
    return emitError(
        loc, "the program is for a CPU; run --vitattn-to-exec=gpu=sm_80");
  return emitError(loc) << "unknown GPU '" << name
                        << "'; use sm_90a for an H100 "
                        << "or H200, or sm_80 for any GPU from Ampere on";
}

int64_t GPU::getTileBytes(int64_t rows, int64_t columns, Type element) {
  return int64_t(llvm::alignTo(pad(rows) * pad(columns) *
                                   element.getIntOrFloatBitWidth() / 8,
                               kTileAlignment));
}
