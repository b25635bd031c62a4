//===- X86Dot.cpp - Tiles of x86's dot products ---------------------------===//

#include "BroadcastKernel.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
struct Instruction {
  StringLiteral intrinsic, feature;
  int64_t lanes, entryBits;
  /// As in the format: 0 for floats.
  int64_t sumBits;
};

constexpr Instruction kInstructions[] = {
    {"llvm.x86.avx512.vpdpbusd.512", "avx512vnni", 16, 8, 32},
    {"llvm.x86.avx512.vpdpwssd.512", "avx512vnni", 16, 16, 32},
    {"llvm.x86.avx512bf16.dpbf16ps.512", "avx512bf16", 16, 16, 0},
    {"llvm.x86.avx512.pmaddubs.w.512", "avx512bw", 16, 8, 16},
    {"llvm.x86.avx2.pmadd.ub.sw", "avx2", 8, 8, 16}};

class X86DotKernel : public BroadcastKernel {
public:
  X86DotKernel(exec::FormatAttr format, StringRef intrinsic)
      : BroadcastKernel(format), intrinsic(intrinsic) {}

protected:
  Vec multiplyAdd(Vec lhs, Vec rhs, Vec sum) const override {
    emitter::Builder &b = *sum.builder;
    Value left = reinterpret(lhs, format.getEntry()),
          right = reinterpret(rhs, format.getEntry());
    auto call = [&](ValueRange operands) {
      return LLVM::CallIntrinsicOp::create(b, sum.value.getType(),
                                           b.getStringAttr(intrinsic), operands)
          .getResult(0);
    };
    // `pmaddubsw` does not accumulate.
    return {&b, format.hasShortSums() ? add(b, sum.value, call({left, right}))
                                      : call({sum.value, left, right})};
  }

private:
  StringRef intrinsic;
};
} // namespace

std::unique_ptr<MicroKernel> cpu::createX86DotKernel(exec::FormatAttr format,
                                                     const CPU &cpu,
                                                     int64_t lanes) {
  for (const Instruction &own : kInstructions)
    if (own.lanes == lanes && own.entryBits == format.getEntryBits() &&
        own.sumBits == format.getSum() && cpu.has(own.feature))
      return std::make_unique<X86DotKernel>(format, own.intrinsic);
  return nullptr;
}
