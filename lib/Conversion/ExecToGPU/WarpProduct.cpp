//===- WarpProduct.cpp - Products with ldmatrix and mma.sync --------------===//
//
// One instruction multiplies 16 rows by 8 columns over 32 bytes of depth: 16
// elements of bf16 or f16, or 8 of TF32.
//
// An f32 value is the sum of two TF32 values, to 21 bits, so an f32 product is
// three of theirs. Tensor cores round their sums toward zero, and over a long
// depth that bias would pass f32's own error. Each short run of the depth
// therefore starts from 0, and is added to the total by an ordinary addition.
//
//===----------------------------------------------------------------------===//

#include "Product.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

static constexpr int64_t kStepBytes = 32;

namespace {
/// An operand of one instruction, as 32-bit integers.
using Fragment = SmallVector<Value, 4>;

/// The leading 11 bits of each f32 value, and the rest.
struct Halves {
  Halves(ThreadBlock &b, const Fragment &values);
  Fragment high, low;
};
} // namespace

static Value toBits(ThreadBlock &b, Value value) {
  return LLVM::BitcastOp::create(b, b.getI32Type(), value);
}

Halves::Halves(ThreadBlock &b, const Fragment &values) {
  constexpr int32_t kTF32Bits = -(1 << 13);
  auto toFloat = [&](Value bits) {
    return Vec{&b, LLVM::BitcastOp::create(b, b.getF32Type(), bits)};
  };
  for (Value bits : values) {
    high.push_back(arith::AndIOp::create(b, bits, b.toI32(kTF32Bits)));
    low.push_back(toBits(b, (toFloat(bits) - toFloat(high.back())).value));
  }
}

/// Loads four matrices of 8 rows by 16 bytes. Each 8 lanes address the rows of
/// one.
static Fragment loadMatrices(ThreadBlock &b, Pointer row, bool transposes) {
  Type type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(4, b.getI32Type()));
  Value all = NVVM::LdMatrixOp::create(
      b, type, row.address, 4,
      transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16);
  return llvm::map_to_vector<4>(
      llvm::seq<int64_t>(4), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(b, all, index);
      });
}

/// Returns a strip of the left factor, for the step that starts at depth `k`.
static Fragment loadLeft(ThreadBlock &b, const LeftFactor &lhs,
                         const RegisterTile &sum, int64_t strip, int64_t k,
                         Type factor) {
  if (const auto *tile = std::get_if<SharedTile>(&lhs)) {
    Int column =
        b.getLane() / 16 * (kVectorBytes / getElementBytes(factor)) + k;
    return loadMatrices(
        b, tile->fromRow(sum.getStripRow(strip)).at(b.getLane() % 16, column),
        /*transposes=*/false);
  }
  const auto &tile = std::get<RegisterTile>(lhs);
  if (!factor.isF32())
    return packLeftFactor(b, tile, strip, k, factor);
  // TF32 wants columns t and t + 4, and the lane has 2t and 2t + 1. The order
  // of the depth is free, so the right factor is read to match.
  Fragment registers;
  for (int64_t slot : {k / 4, k / 4 + 1})
    for (int64_t line : {2 * strip, 2 * strip + 1})
      registers.push_back(toBits(b, tile.at(line, slot).value));
  return registers;
}

/// Returns 16 columns of the right factor: two registers for each 8.
static Fragment loadRight(ThreadBlock &b, const LeftFactor &lhs,
                          const RightFactor &rhs, int64_t column, int64_t k) {
  Int lane = b.getLane();
  Type factor = rhs.tile.getElement();
  bool isPaired = factor.isF32() && std::holds_alternative<RegisterTile>(lhs);
  if (!rhs.rowsAreDepth && !isPaired) {
    Int depth = lane / 8 % 2 * (kVectorBytes / getElementBytes(factor)) + k;
    return loadMatrices(
        b, rhs.tile.fromRow(column).at(lane / 16 * 8 + lane % 8, depth),
        /*transposes=*/false);
  }
  if (!factor.isF32())
    return loadMatrices(
        b, rhs.tile.fromRow(k).at(lane % 16, lane / 16 * 8 + column),
        /*transposes=*/true);

  Fragment registers;
  for (int64_t first : {column, column + 8}) {
    for (int64_t half : llvm::seq(2)) {
      Int depth = isPaired ? lane % 4 * 2 + half : lane % 4 + 4 * half;
      Pointer element = rhs.rowsAreDepth
                            ? rhs.tile.fromRow(k).at(depth, lane / 4 + first)
                            : rhs.tile.fromRow(first).at(lane / 4, depth + k);
      registers.push_back(element.load(b.getI32Type()));
    }
  }
  return registers;
}

static void accumulate(ThreadBlock &b, Type factor, ArrayRef<Value> lhs,
                       ArrayRef<Value> rhs, MutableArrayRef<Vec> sums) {
  using enum NVVM::MMATypes;
  NVVM::MMATypes type = factor.isF32() ? tf32 : factor.isF16() ? f16 : bf16;
  auto convert = [&](ArrayRef<Value> registers) {
    return llvm::map_to_vector(registers, [&](Value bits) -> Value {
      return type == f16 ? LLVM::BitcastOp::create(
                               b, VectorType::get({2}, factor), bits)
                         : bits;
    });
  };
  SmallVector<Value> left = convert(lhs), right = convert(rhs);
  Value result = NVVM::MmaOp::create(
      b,
      LLVM::LLVMStructType::getLiteral(b.getContext(),
                                       SmallVector<Type>(4, b.getF32Type())),
      left, right, llvm::map_to_vector(sums, std::mem_fn(&Vec::value)),
      {GPU::kStrip, 8, kStepBytes / getElementBytes(factor)},
      /*b1Op=*/std::nullopt,
      /*intOverflow=*/std::nullopt, std::array{type, type},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  for (auto [index, sum] : llvm::enumerate(sums))
    sum.value = LLVM::ExtractValueOp::create(b, result, int64_t(index));
}

/// Adds a run of steps to an f32 fragment. `side` picks 8 of the 16 columns.
static void accumulateF32(ThreadBlock &b, ArrayRef<Halves> lhs,
                          ArrayRef<Halves> rhs, int64_t side,
                          MutableArrayRef<Vec> sums) {
  Scalars part(sums.size(), b.splat(0.0F));
  auto add = [&](const Fragment &left, const Fragment &right) {
    accumulate(b, b.getF32Type(), left, ArrayRef(right).slice(2 * side, 2),
               part);
  };
  for (auto [left, right] : llvm::zip_equal(lhs, rhs)) {
    add(left.low, right.high);
    add(left.high, right.low);
  }
  // The low half of an infinity is NaN. With that gone, the product of the high
  // halves decides, as f32 would.
  for (Vec &value : part)
    value = maxNumber(value, b.splat(std::numeric_limits<float>::lowest()));
  for (auto [left, right] : llvm::zip_equal(lhs, rhs))
    add(left.high, right.high);
  for (auto [sum, value] : llvm::zip_equal(sums, part))
    sum = b.pin(sum + value);
}

static RegisterTile multiplyF32(ThreadBlock &b, const LeftFactor &lhs,
                                const RightFactor &rhs, RegisterTile sum) {
  constexpr int64_t kStep = kStepBytes / sizeof(float), kRun = 4 * kStep;
  for (int64_t first = 0; first < getDepth(lhs); first += kRun) {
    auto split = [&](function_ref<Fragment(int64_t)> load) {
      SmallVector<Halves, 4> steps;
      for (int64_t k = first; k < std::min(first + kRun, getDepth(lhs));
           k += kStep)
        steps.emplace_back(b, load(k));
      return steps;
    };
    auto left =
        llvm::map_to_vector<2>(llvm::seq(sum.getStrips()), [&](int64_t strip) {
          return split([&](int64_t k) {
            return loadLeft(b, lhs, sum, strip, k, b.getF32Type());
          });
        });
    for (int64_t column = 0; column < sum.getColumns(); column += GPU::kStrip) {
      auto right =
          split([&](int64_t k) { return loadRight(b, lhs, rhs, column, k); });
      for (int64_t side : llvm::seq(2))
        for (int64_t strip : llvm::seq(sum.getStrips()))
          accumulateF32(b, left[strip], right, side,
                        sum.getFragment(strip, column + 8 * side));
    }
  }
  return sum;
}

RegisterTile device::multiplyInWarps(ThreadBlock &b, const LeftFactor &lhs,
                                     const RightFactor &rhs, RegisterTile sum) {
  Type factor = rhs.tile.getElement();
  b.useAllRegisters();
  if (factor.isF32())
    return multiplyF32(b, lhs, rhs, std::move(sum));
  for (int64_t k = 0; k < getDepth(lhs); k += GPU::kStrip) {
    auto left =
        llvm::map_to_vector<2>(llvm::seq(sum.getStrips()), [&](int64_t strip) {
          return loadLeft(b, lhs, sum, strip, k, factor);
        });
    for (int64_t column = 0; column < sum.getColumns(); column += GPU::kStrip) {
      Fragment right = loadRight(b, lhs, rhs, column, k);
      for (int64_t side : llvm::seq(2))
        for (int64_t strip : llvm::seq(sum.getStrips()))
          accumulate(b, factor, left[strip], ArrayRef(right).slice(2 * side, 2),
                     sum.getFragment(strip, column + 8 * side));
    }
  }
  return sum;
}
