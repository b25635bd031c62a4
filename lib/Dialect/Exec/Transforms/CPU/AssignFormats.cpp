//===- AssignFormats.cpp - The format of each of a CPU's products ---------===//
//
// Every format that a CPU uses is defined here. All else reads its attribute.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "vitattn/Target/CPU.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_ASSIGNFORMATSPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

/// Converting a factor costs about as much as a faster product saves when the
/// factor is used this many times.
static constexpr int64_t kMinReuse = 32;

namespace {
/// The formats that a precision means on a CPU. Null stands for f32.
struct Formats {
  /// For linears with constant weights, and for the products that bytes do not
  /// suit.
  FormatAttr fastest, wide;
};
} // namespace

static Formats chooseFormats(const CPU &cpu, StringRef precision, Builder b) {
  // Integers are no faster than f32 on NEON, nor with AVX alone, whose integer
  // vectors are half as wide.
  if (precision == "f32" || cpu.has("neon") ||
      (cpu.has("avx") && !cpu.has("avx2")))
    return {};
  // Intel's `vdpbf16ps` has half the rate of its f32 multiply-adds.
  if (precision == "bf16" && cpu.has("avx512bf16") &&
      cpu.name.starts_with("znver"))
    return {FormatAttr::get(b.getBF16Type()), FormatAttr::get(b.getBF16Type())};

  auto words =
      b.getAttr<FormatAttr>(b.getI16Type(), /*levels=*/32767, /*block=*/256,
                            /*sum=*/32, /*refinement=*/4096);
  if (precision != "i8" || !cpu.has("avx2"))
    return {words, words};
  if (cpu.has("avx512vnni"))
    return {b.getAttr<FormatAttr>(b.getI8Type(), /*levels=*/127, /*block=*/128,
                                  /*sum=*/32, /*refinement=*/250),
            words};
  // Without VNNI, a word takes one multiplication for short sums and two for
  // long ones.
  return {b.getAttr<FormatAttr>(b.getI8Type(), /*levels=*/127, /*block=*/96,
                                /*sum=*/16, /*refinement=*/50),
          words};
}

static bool isAtLeast(const Dimension &dimension, int64_t limit) {
  Extent size = dimension.getSize();
  return !size.isConstant() || size.getFactor() >= limit;
}

static FormatAttr choose(exec::MatmulOp op, Formats formats) {
  if (!op.getLinear() || !op.getLhs()[Columns].getSize().isConstant() ||
      !isAtLeast(op.getRhs()[Columns], kMinReuse))
    return nullptr;
  if (!op.getPacked())
    return isAtLeast(op.getLhs()[Rows], kMinReuse) ? formats.wide : nullptr;
  // Neighbouring pixels are nearly equal and the filters take their
  // differences, which bytes would lose.
  return op.getReadsPatches() ? formats.wide : formats.fastest;
}

static FormatAttr choose(exec::AttentionOp op, Formats formats) {
  // A head is one block of the format.
  constexpr int64_t kMaxHeadSize = 256;
  // Keys and values are converted for all queries, and weights for all of a
  // head's columns.
  Layout key = op.getKey(), value = op.getValue();
  bool pays = isAtLeast(op.getQuery()[Rows], 2 * kMinReuse) &&
              isAtLeast(key[Rows], 2 * kMinReuse) &&
              isAtLeast(value[Columns], kMinReuse / 2);
  bool fits = !isAtLeast(key[Columns], kMaxHeadSize + 1) &&
              !isAtLeast(value[Columns], kMaxHeadSize + 1);
  return pays && fits ? formats.wide : nullptr;
}

namespace {
struct AssignFormatsPass
    : exec::impl::AssignFormatsPassBase<AssignFormatsPass> {
  void runOnOperation() override {
    auto target = getOperation()->getAttrOfType<CPUAttr>(kTargetAttrName);
    if (!target)
      return;
    Formats formats = chooseFormats(target.getCPU(), target.getPrecision(),
                                    Builder(&getContext()));
    auto assign = [&](auto op) {
      if (!op.getFormat())
        op.setFormatAttr(choose(op, formats));
    };
    llvm::for_each(getOperation().getOps<exec::MatmulOp>(), assign);
    llvm::for_each(getOperation().getOps<exec::AttentionOp>(), assign);
  }
};
} // namespace
