//===- Product.cpp - Tensor-core products of tiles ------------------------===//

#include "Product.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

RightFactor RightFactor::allocate(ThreadBlock &b, const Layout &layout,
                                  int64_t depth, int64_t columns, Type element,
                                  int64_t stages) {
  if (layout[exec::Rows].getRunLength(2) == 2)
    return {SharedTile(b, columns, depth, element, stages),
            /*rowsAreDepth=*/false};
  return {SharedTile(b, depth, columns, element, stages),
          /*rowsAreDepth=*/true};
}

bool device::usesWarpgroups(ThreadBlock &b, Type factor, int64_t rows) {
  return b.target.hasWarpgroupProducts(factor) &&
         b.getWarps() % GPU::kWarpgroup == 0 &&
         rows == GPU::kStrip * b.getWarps();
}

Pipeline::Reader device::getReader(ThreadBlock &b, Type factor, int64_t rows) {
  return usesWarpgroups(b, factor, rows) ? Pipeline::Reader::Warpgroups
                                         : Pipeline::Reader::Warps;
}

RegisterTile device::multiplyAdd(ThreadBlock &b, const LeftFactor &lhs,
                                 const RightFactor &rhs, RegisterTile sum) {
  int64_t rows = sum.getStrips() * GPU::kStrip * b.getWarps();
  return (usesWarpgroups(b, rhs.tile.getElement(), rows)
              ? multiplyInWarpgroups
              : multiplyInWarps)(b, lhs, rhs, std::move(sum));
}

SmallVector<Value, 4> device::packLeftFactor(ThreadBlock &b,
                                             const RegisterTile &tile,
                                             int64_t strip, int64_t column,
                                             Type factor) {
  SmallVector<Value, 4> registers;
  for (int64_t slot : {column / 4, column / 4 + 2})
    for (int64_t line : {2 * strip, 2 * strip + 1})
      registers.push_back(LLVM::BitcastOp::create(
          b, b.getI32Type(),
          b.pack({tile.at(line, slot), tile.at(line, slot + 1)}, factor)));
  return registers;
}
