//===- ExecDialect.cpp - The dialect and its attributes -------------------===//

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "vitattn/Dialect/Exec/IR/ExecDialect.cpp.inc"
#include "vitattn/Dialect/Exec/IR/ExecEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecTypes.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecAttrs.cpp.inc"

using namespace mlir;
using namespace mlir::vitattn;

namespace {
/// A format is long, and a program names it again and again.
struct FormatAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    auto format = dyn_cast<exec::FormatAttr>(attribute);
    if (!format)
      return AliasResult::NoAlias;
    os << format.getEntry() << "_format";
    return AliasResult::FinalAlias;
  }
};
} // namespace

void exec::ExecDialect::initialize() {
  addTypes<BufferType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "vitattn/Dialect/Exec/IR/ExecAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "vitattn/Dialect/Exec/IR/ExecOps.cpp.inc"
      >();
  addInterfaces<FormatAliases>();
}

LogicalResult
exec::ExecDialect::verifyOperationAttribute(Operation *op,
                                            NamedAttribute named) {
  if (named.getName() == kScratchAttrName && isa<SizeAttr>(named.getValue()))
    return success();
  return op->emitOpError() << "has unknown attribute " << named.getName();
}

// Rounding adds up to half a unit to each entry. By the Cauchy-Schwarz
// inequality, the products of two vectors of this norm then still add up to
// less than 2^15, or 2^31.
float exec::FormatAttr::getMaxNorm() const {
  return hasShortSums() ? 177.5F : 46330;
}

LogicalResult
exec::FormatAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                         Type entry, int64_t levels, int64_t block, int64_t sum,
                         int64_t refinement, int64_t rotation, bool isPaired) {
  if (entry.isF32() || entry.isF16() || entry.isBF16()) {
    if (levels == 0 && block == 0 && sum == 0 && refinement == 0 &&
        rotation == 0 && !isPaired)
      return success();
    return emitError() << "expected a format of floats to have only its type";
  }
  if (!entry.isSignlessInteger(8) && !entry.isSignlessInteger(16))
    return emitError()
           << "expected entries of f32, f16, bf16, i16 or i8, but got "
           << entry;
  int64_t mostLevels = llvm::maxIntN(entry.getIntOrFloatBitWidth() - isPaired);
  if (levels < 1 || levels > mostLevels)
    return emitError() << "expected 1 to " << mostLevels << " levels, but got "
                       << levels;
  if (sum != 32 && (sum != 16 || !entry.isInteger(8)))
    return emitError()
           << "expected sums of 32 bits, or of 16 for bytes, but got " << sum;
  // Longer blocks would round past what `getMaxNorm` leaves room for.
  int64_t longest = sum == 16 ? 96 : entry.isInteger(16) ? 384 : 65536;
  if (block < 16 || block > longest || block % 16 != 0)
    return emitError() << "expected a block of 16, 32, ... or " << longest
                       << " entries, but got " << block;
  if (rotation != 0 && (!entry.isInteger(8) || block % rotation != 0 ||
                        !llvm::is_contained({16, 32, 64, 128}, rotation)))
    return emitError()
           << "expected to rotate only bytes, in runs of 16, 32, 64 "
           << "or 128 that divide the block";
  if (isPaired && sum != 32)
    return emitError() << "expected a paired format to have sums of 32 bits";
  if (refinement < 1 || refinement > 2 * levels)
    return emitError()
           << "expected a refinement from 1 to twice the levels, but got "
           << refinement;
  return success();
}

LogicalResult
exec::CPUScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                              int64_t lanes, int64_t tileRows,
                              int64_t tileColumns, int64_t taskRows,
                              int64_t taskColumns) {
  if (lanes != 4 && lanes != 8 && lanes != 16)
    return emitError() << "expected 4, 8 or 16 lanes, but got " << lanes;
  if (tileRows < 1 || tileRows > 256 || tileColumns < 1 || tileColumns > 256 ||
      tileColumns % lanes != 0)
    return emitError() << "expected a tile of up to 256 rows and columns, "
                       << "in whole vectors, but got [" << tileRows << ", "
                       << tileColumns << "]";
  if (taskRows < 1 || taskColumns < 1 || taskRows % tileRows != 0 ||
      taskColumns % tileColumns != 0)
    return emitError() << "expected a task of whole tiles, but got ["
                       << taskRows << ", " << taskColumns << "]";
  return success();
}

LogicalResult
exec::GPUTilingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                            int64_t warps, int64_t rows, int64_t columns,
                            int64_t depth, int64_t stages) {
  if (warps < 1 || warps > 8 || stages < 1 || stages > 8)
    return emitError() << "expected 1 to 8 warps and stages, but got " << warps
                       << " and " << stages;
  for (int64_t size : {rows, columns, depth})
    if (size < 1 || size > 256 || size % 16 != 0 || rows % (16 * warps) != 0)
      return emitError() << "expected a tile of multiples of 16 up to 256, "
                         << "with equal strips for the warps, but got [" << rows
                         << ", " << columns << ", " << depth << "]";
  return success();
}
