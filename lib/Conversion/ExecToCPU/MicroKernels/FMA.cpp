//===- FMA.cpp - Tiles of f32 multiply-adds -------------------------------===//

#include "BroadcastKernel.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
struct FMAKernel : BroadcastKernel {
  using BroadcastKernel::BroadcastKernel;

protected:
  Vec multiplyAdd(Vec lhs, Vec rhs, Vec sum) const override {
    return fma(lhs, rhs, sum);
  }
};
} // namespace

std::unique_ptr<MicroKernel> cpu::createFMAKernel(exec::FormatAttr format,
                                                  const CPU &, int64_t) {
  return format.isF32() ? std::make_unique<FMAKernel>(format) : nullptr;
}
