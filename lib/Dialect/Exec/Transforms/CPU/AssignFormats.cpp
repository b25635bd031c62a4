//===- AssignFormats.cpp - The format of each of a CPU's products ---------===//
//
// Every format that a CPU uses is defined here. All else reads its attribute.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "vitattn/Target/CPU.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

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
class FormatChooser {
public:
  FormatChooser(CPUAttr target, double totalFlops)
      : cpu(target.getCPU()), precision(target.getPrecision()),
        totalFlops(totalFlops), b(target.getContext()) {}

  /// The products must come in the order in which they run.
  FormatAttr choose(exec::MatmulOp op);
  FormatAttr choose(exec::AttentionOp op);

private:
  /// Returns a format of 16 bits.
  FormatAttr getWide(bool mayPair);
  FormatAttr getBytes(int64_t depth, bool mayPair);
  bool allowsBytes() const {
    return (precision == "i8" || precision == "i7") && cpu.has("avx2");
  }
  /// Zen 4 and 5 have pipes for integer additions beside those that multiply.
  bool gainsFromPairs() const {
    return cpu.has("avx512vnni") && cpu.name.starts_with("znver");
  }

  CPU cpu;
  StringRef precision;
  double totalFlops;
  Builder b;

  /// What came before the product at hand.
  bool hasSeenPatches = false, followsAttention = false;
  int64_t attentionCount = 0;
};
} // namespace

/// A shorter sum does not repay the corrections that pairs need.
static constexpr int64_t kMinPairedDepth = 192;

FormatAttr FormatChooser::getWide(bool mayPair) {
  // Integers are no faster than f32 on NEON, nor with AVX alone, whose integer
  // vectors are half as wide.
  if (precision == "f32" || cpu.has("neon") ||
      (cpu.has("avx") && !cpu.has("avx2")))
    return nullptr;
  // Intel's `vdpbf16ps` has half the rate of its f32 multiply-adds.
  if (precision == "bf16" && cpu.has("avx512bf16") &&
      cpu.name.starts_with("znver"))
    return FormatAttr::get(b.getBF16Type());
  bool isPaired = mayPair && gainsFromPairs();
  return b.getAttr<FormatAttr>(b.getI16Type(),
                               /*levels=*/isPaired ? 16383 : 32767,
                               /*block=*/isPaired ? 384 : 256, /*sum=*/32,
                               /*refinement=*/4096, /*rotation=*/0, isPaired);
}

FormatAttr FormatChooser::getBytes(int64_t depth, bool mayPair) {
  // The longest run that needs no more padding than the shortest does.
  auto getRotation = [&](int64_t longest) {
    return std::gcd(int64_t(llvm::alignTo(depth, 16)), longest);
  };
  // Without VNNI, a word takes one multiplication for short sums and two for
  // long ones.
  if (!cpu.has("avx512vnni"))
    return b.getAttr<FormatAttr>(
        b.getI8Type(), /*levels=*/127, /*block=*/96, /*sum=*/16,
        /*refinement=*/50, getRotation(32), /*paired=*/false);
  // In effect, one sum covers the whole depth.
  bool isPaired = mayPair && precision == "i7" && gainsFromPairs() &&
                  depth >= kMinPairedDepth;
  return b.getAttr<FormatAttr>(b.getI8Type(), /*levels=*/isPaired ? 63 : 127,
                               /*block=*/65536, /*sum=*/32,
                               /*refinement=*/isPaired ? 124 : 250,
                               getRotation(128), isPaired);
}

static double estimateFlops(KernelOpInterface kernel) {
  return double(kernel.getFlops().estimate(1));
}

static bool isAtLeast(const Dimension &dimension, int64_t limit) {
  Extent size = dimension.getSize();
  return !size.isConstant() || size.getFactor() >= limit;
}

FormatAttr FormatChooser::choose(exec::MatmulOp op) {
  hasSeenPatches |= op.getReadsPatches() && attentionCount == 0;
  bool readsAttention = std::exchange(followsAttention, false);
  if (!op.getLinear() || !op.getLhs()[Columns].getSize().isConstant() ||
      !isAtLeast(op.getRhs()[Columns], kMinReuse))
    return nullptr;
  if (!op.getPacked())
    return isAtLeast(op.getLhs()[Rows], kMinReuse) ? getWide(/*mayPair=*/false)
                                                   : nullptr;
  // Neighbouring pixels are nearly equal and the filters take their
  // differences, which bytes would lose. And a classifier's head would add as
  // much error as any other linear, to save next to no time.
  constexpr double kNegligibleShare = 1e-4;
  int64_t depth = op.getLhs()[Columns].getSize().getFactor();
  // The first block finds small differences between nearly equal patches, and
  // all later blocks magnify its error. So it takes more bits where that is
  // cheap.
  bool isInFirstBlock = hasSeenPatches && attentionCount == 1;

  if (allowsBytes() && !op.getReadsPatches() &&
      !(isInFirstBlock && readsAttention) &&
      estimateFlops(op) > kNegligibleShare * totalFlops)
    return getBytes(depth, /*mayPair=*/!isInFirstBlock);
  return getWide(/*mayPair=*/depth >= kMinPairedDepth);
}

FormatAttr FormatChooser::choose(exec::AttentionOp op) {
  ++attentionCount;
  followsAttention = true;
  // A head is one block of the format.
  constexpr int64_t kMaxHeadSize = 256;
  // Keys and values are converted for all queries, and weights for all of a
  // head's columns.
  Layout key = op.getKey(), value = op.getValue();
  // Short sums have no room for weights that reach 255.
  bool takesBytes = allowsBytes() && cpu.has("avx512vnni");
  int64_t fewestTokens = takesBytes ? 3 * kMinReuse / 2 : 2 * kMinReuse;
  bool pays = isAtLeast(op.getQuery()[Rows], fewestTokens) &&
              isAtLeast(key[Rows], fewestTokens) &&
              isAtLeast(value[Columns], kMinReuse / 2);
  bool fits = !isAtLeast(key[Columns], kMaxHeadSize + 1) &&
              !isAtLeast(value[Columns], kMaxHeadSize + 1);
  if (!pays || !fits)
    return nullptr;
  if (!takesBytes)
    return getWide(/*mayPair=*/true);
  int64_t run = std::gcd(key[Columns].getSize().getFactor(), int64_t(128));
  return b.getAttr<FormatAttr>(
      b.getI8Type(), /*levels=*/127, /*block=*/kMaxHeadSize, /*sum=*/32,
      /*refinement=*/250, /*rotation=*/run < 16 ? 0 : run, /*paired=*/false);
}

namespace {
struct AssignFormatsPass
    : exec::impl::AssignFormatsPassBase<AssignFormatsPass> {
  void runOnOperation() override {
    auto target = getOperation()->getAttrOfType<CPUAttr>(kTargetAttrName);
    if (!target)
      return;
    double totalFlops = 0;
    for (auto kernel : getOperation().getOps<KernelOpInterface>())
      totalFlops += estimateFlops(kernel);
    FormatChooser chooser(target, totalFlops);
    for (Operation &kernel : getOperation().getOps())
      TypeSwitch<Operation *>(&kernel).Case<exec::MatmulOp, exec::AttentionOp>(
          [&](auto op) {
            FormatAttr format = chooser.choose(op);
            if (!op.getFormat())
              op.setFormatAttr(format);
          });
  }
};
} // namespace
