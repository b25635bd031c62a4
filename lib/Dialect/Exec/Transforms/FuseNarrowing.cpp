//===- FuseNarrowing.cpp - Convert factors where they are made ------------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "vitattn/Dialect/Exec/IR/NumberFormat.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_FUSENARROWINGPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

static bool isNarrowLinear(exec::MatmulOp op) {
  return op && op.getPacked() && op.getPrecision();
}

static bool canNarrow(KernelOpInterface writer, NumberFormat format) {
  return isa<exec::LayerNormOp>(writer) ||
         (isNarrowLinear(dyn_cast<exec::MatmulOp>(*writer)) &&
          format.hasBytes());
}

namespace {
struct FuseNarrowingPass
    : exec::impl::FuseNarrowingPassBase<FuseNarrowingPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    DenseMap<StringRef, int64_t> runs;
    getOperation().walk([&](DispatchOp op) { ++runs[op.getKernel()]; });
    // A kernel that is shared already, or scheduled, must stay as it is.
    auto getKernel = [&](Operation *user) -> KernelOpInterface {
      StringRef name = cast<DispatchOp>(user).getKernel();
      auto kernel = symbols.lookup<KernelOpInterface>(name);
      return runs[name] == 1 && !kernel.getScheduleAttr() &&
                     !kernel.getStorageAttr()
                 ? kernel
                 : nullptr;
    };
    getOperation().walk([&](AllocOp buffer) { fuse(buffer, getKernel); });
  }

  static void fuse(AllocOp buffer,
                   function_ref<KernelOpInterface(Operation *)> getKernel);
};
} // namespace

void FuseNarrowingPass::fuse(
    AllocOp buffer, function_ref<KernelOpInterface(Operation *)> getKernel) {
  KernelOpInterface writer;
  SmallVector<exec::MatmulOp> readers;
  for (OpOperand &use : buffer->getUses()) {
    KernelOpInterface kernel = getKernel(use.getOwner());
    auto matmul = dyn_cast_if_present<exec::MatmulOp>(kernel.getOperation());
    if (use.getOperandNumber() == 0 && isNarrowLinear(matmul))
      readers.push_back(matmul);
    else if (kernel && !writer &&
             use.getOperandNumber() + 1 == use.getOwner()->getNumOperands())
      writer = kernel;
    else
      return;
  }
  if (!writer || readers.empty())
    return;

  // Equal layouts mean that the rows and columns written are those read.
  Layout layout = writer.getLayouts().back();
  TypeAttr precision = readers.front().getPrecisionAttr();
  NumberFormat format(precision.getValue());
  if (!canNarrow(writer, format) || !layout.isDense() ||
      llvm::any_of(readers, [&](exec::MatmulOp reader) {
        return reader.getLhs() != layout ||
               reader.getPrecisionAttr() != precision;
      }))
    return;

  writer->setAttr("narrows_to", precision);
  for (exec::MatmulOp reader : readers)
    reader.setNarrowLhs(true);
  int64_t words =
      format.getRowWordsOfLinear(layout[Columns].getSize().getFactor());
  buffer.setBytes(layout[Rows].getSize() * (words * int64_t(sizeof(uint32_t))));
}
