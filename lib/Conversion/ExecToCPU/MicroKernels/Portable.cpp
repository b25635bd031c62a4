//===- Portable.cpp - Tiles in any format, on any CPU ---------------------===//
//
// The dot product is spelled out in plain vector code, with the instructions'
// own results. For i16, LLVM makes that `pmaddwd`. For the rest it is slow, but
// lets any machine test any CPU's formats.
//
//===----------------------------------------------------------------------===//

#include "BroadcastKernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
struct PortableKernel : BroadcastKernel {
  using BroadcastKernel::BroadcastKernel;

protected:
  Vec multiplyAdd(Vec lhs, Vec rhs, Vec sum) const override {
    emitter::Builder &b = *sum.builder;
    auto sums = cast<VectorType>(sum.value.getType());
    auto widen = [&](Vec words, bool isUnsigned) -> Vec {
      Value entries = reinterpret(words, format.getEntry());
      Type wide =
          cast<VectorType>(entries.getType()).clone(sums.getElementType());
      if (!format.isInteger())
        return {&b, arith::ExtFOp::create(b, wide, entries)};
      if (isUnsigned)
        return {&b, arith::ExtUIOp::create(b, wide, entries)};
      return {&b, arith::ExtSIOp::create(b, wide, entries)};
    };
    Vec left = widen(lhs, format.hasBytes()), right = widen(rhs, false);
    Vec products =
        format.isInteger() ? apply<arith::MulIOp>(left, right) : left * right;
    return {&b, add(b, sum.value,
                    addAdjacent(b, products.value, sums.getNumElements()))};
  }
};
} // namespace

std::unique_ptr<MicroKernel> cpu::createPortableKernel(exec::FormatAttr format,
                                                       const CPU &, int64_t) {
  return std::make_unique<PortableKernel>(format);
}
