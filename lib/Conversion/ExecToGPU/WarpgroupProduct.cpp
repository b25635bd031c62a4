//===- WarpgroupProduct.cpp - Products with wgmma -------------------------===//
//
// Four warps multiply 64 rows by all of a tile's columns, over 16 elements of
// depth in each instruction. They find a tile in shared memory by a descriptor.
//
// A whole product, from its fence to its wait, is one piece of inline assembly.
// `nvvm.wgmma.mma_async` cannot take a factor from registers, and nothing would
// keep LLVM from moving arithmetic on the sums in between separate ops.
//
//===----------------------------------------------------------------------===//

#include "Product.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

namespace {
/// Inline assembly that updates a tile's registers.
class TileAssembly {
public:
  TileAssembly(ThreadBlock &b, RegisterTile &tile)
      : b(b), sums(tile.getValues()) {}

  /// Returns the text for the tile's registers, and for a list of inputs.
  std::string getSums() const { return listOperands(0, sums.size()); }
  std::string addInputs(ArrayRef<Value> values) {
    llvm::append_range(inputs, values);
    return listOperands(sums.size() + inputs.size() - values.size(),
                        values.size());
  }
  void emit(StringRef text, bool readsSums);

private:
  static std::string listOperands(size_t first, size_t count) {
    return llvm::join(llvm::map_range(llvm::seq(first, first + count),
                                      [](size_t index) {
                                        return "$" + std::to_string(index);
                                      }),
                      ", ");
  }

  ThreadBlock &b;
  MutableArrayRef<Vec> sums;
  SmallVector<Value> inputs;
};
} // namespace

void TileAssembly::emit(StringRef text, bool readsSums) {
  SmallVector<std::string> constraints(sums.size(), "=f");
  for (Value input : inputs)
    constraints.push_back(input.getType().isInteger(64) ? "l" : "r");
  for (auto [index, sum] :
       llvm::enumerate(readsSums ? sums : MutableArrayRef<Vec>())) {
    constraints.push_back(std::to_string(index));
    inputs.push_back(sum.value);
  }
  constraints.push_back("~{memory}");
  Value results = b.assemble(
      LLVM::LLVMStructType::getLiteral(
          b.getContext(), SmallVector<Type>(sums.size(), b.getF32Type())),
      text, llvm::join(constraints, ","), inputs);
  for (auto [index, sum] : llvm::enumerate(sums))
    sum.value = LLVM::ExtractValueOp::create(b, results, int64_t(index));
}

/// Describes `tile` from a row and a column on. The fields count 16 bytes.
static Value getDescriptor(ThreadBlock &b, const SharedTile &tile, Int row,
                           int64_t column) {
  constexpr int64_t kPanelStrideBit = 16, kRowStrideBit = 32, kSwizzleBit = 62;
  int64_t swizzle = tile.getSwizzleBytes();
  uint64_t fields = uint64_t(tile.getRows() * swizzle / kVectorBytes)
                        << kPanelStrideBit |
                    uint64_t(8 * swizzle / kVectorBytes) << kRowStrideBit |
                    uint64_t(swizzle == 128  ? 1
                             : swizzle == 64 ? 2
                                             : 3)
                        << kSwizzleBit;
  // Shared addresses have 18 bits, so steps within a tile never carry.
  Int start(b,
            LLVM::PtrToIntOp::create(b, b.getI64Type(), tile.at(0, 0).address));
  Int skipped = row * swizzle + tile.getOffset(0, column);
  return (start % (1 << 18) / kVectorBytes +
          (skipped / kVectorBytes + int64_t(fields)))
      .materialize(b);
}

/// Emits the product, and waits until only `running` products are left.
static RegisterTile multiply(ThreadBlock &b, const LeftFactor &lhs,
                             const RightFactor &rhs, RegisterTile sum,
                             int running) {
  Type factor = rhs.tile.getElement();
  bool startsAtZero = llvm::all_of(sum.getValues(), [](Vec value) {
    return matchPattern(value.value, m_PosZeroFloat());
  });
  TileAssembly assembly(b, sum);
  std::string text = "wgmma.fence.sync.aligned;\n";
  for (int64_t k = 0; k < getDepth(lhs); k += GPU::kStrip) {
    const auto *shared = std::get_if<SharedTile>(&lhs);
    Int firstRow =
        b.getWarp() / GPU::kWarpgroup * (GPU::kWarpgroup * GPU::kStrip);
    std::string left =
        shared ? assembly.addInputs(getDescriptor(b, *shared, firstRow, k))
               : "{" +
                     assembly.addInputs(packLeftFactor(
                         b, std::get<RegisterTile>(lhs), 0, k, factor)) +
                     "}";
    std::string right =
        assembly.addInputs(rhs.rowsAreDepth ? getDescriptor(b, rhs.tile, k, 0)
                                            : getDescriptor(b, rhs.tile, 0, k));
    // The last operands: whether to add, both factors' signs, and whether each
    // factor in shared memory is transposed.
    text += llvm::formatv("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} "
                          "{{{2}}, {3}, {4}, {5}, 1, 1, {6}{7};\n",
                          sum.getColumns(), factor, assembly.getSums(), left,
                          right, int(k > 0 || !startsAtZero),
                          shared ? "0, " : "", int(rhs.rowsAreDepth));
  }
  text += llvm::formatv("wgmma.commit_group.sync.aligned;\n"
                        "wgmma.wait_group.sync.aligned {0};",
                        running);
  assembly.emit(text, /*readsSums=*/!startsAtZero);
  return sum;
}

RegisterTile device::multiplyInWarpgroups(ThreadBlock &b, const LeftFactor &lhs,
                                          const RightFactor &rhs,
                                          RegisterTile sum) {
  return multiply(b, lhs, rhs, std::move(sum), /*running=*/0);
}

RegisterTile device::startProduct(ThreadBlock &b, const LeftFactor &lhs,
                                  const RightFactor &rhs, RegisterTile sum) {
  return multiply(b, lhs, rhs, std::move(sum), /*running=*/1);
}

RegisterTile device::awaitProduct(ThreadBlock &b, RegisterTile sum) {
  TileAssembly(b, sum).emit("wgmma.wait_group.sync.aligned 0;",
                            /*readsSums=*/true);
  return sum;
}
