//===- FuseQuantize.cpp - Convert factors where they are made -------------===//

#include "ProgramEditor.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_FUSEQUANTIZEPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

/// A kernel that has its schedule already must stay as it is.
static bool canQuantize(KernelOpInterface writer, FormatAttr format) {
  if (writer.getScheduleAttr())
    return false;
  auto matmul = dyn_cast<exec::MatmulOp>(*writer);
  if (!matmul)
    return isa<exec::LayerNormOp>(writer);
  auto cpu = writer->getParentOp()->getAttrOfType<CPUAttr>(kTargetAttrName);
  if (!cpu || !matmul.getPacked() || !matmul.getFormat() || !format.hasBytes())
    return false;
  // Slabs are whole rows, so only many rows make enough tasks.
  constexpr int64_t kMinSlabRows = 1024;
  return !matmul.needsSlabs(format, cpu.getL2()) ||
         matmul.getResult()[Rows].getSize().getFactor() >= kMinSlabRows;
}

/// Makes a kernel multiply its result by `balance`, as one more extra.
static void appendBalance(KernelOpInterface kernel, Operation *dispatch,
                          Value balance, Attribute layout) {
  OpBuilder builder(kernel.getContext());
  Type f32 = builder.getF32Type();
  SmallVector<Attribute> storages = kernel.getStorages();
  storages.insert(std::prev(storages.end()), TypeAttr::get(f32));
  auto extras = llvm::to_vector(kernel->getAttrOfType<ArrayAttr>("extras"));
  extras.push_back(layout);
  kernel->setAttr("extras", builder.getArrayAttr(extras));
  kernel.setStorageAttr(builder.getArrayAttr(storages));

  Region &body = kernel->getRegion(0);
  if (body.empty())
    buildScalarRegion(builder, kernel.getLoc(), body, f32,
                      [](ValueRange arguments) { return arguments.front(); });
  Operation *yield = body.front().getTerminator();
  builder.setInsertionPoint(yield);
  yield->setOperand(
      0, arith::MulFOp::create(builder, kernel.getLoc(), yield->getOperand(0),
                               body.addArgument(f32, kernel.getLoc())));

  if (Operation *weights = balance.getDefiningOp();
      weights && dispatch->isBeforeInBlock(weights))
    weights->moveBefore(dispatch);
  dispatch->insertOperands(dispatch->getNumOperands() - 1, balance);
}

static void fuse(ProgramEditor &editor, DispatchOp dispatch,
                 QuantizeOp quantize) {
  Value exact = dispatch.getBuffers().front(),
        rows = dispatch.getBuffers().back();
  if (quantize.getArrangement() != Arrangement::Rows ||
      !exact.getDefiningOp<AllocOp>() || !exact.hasNUses(2))
    return;
  OpOperand &other = *llvm::find_if(exact.getUses(), [&](OpOperand &use) {
    return use.getOwner() != dispatch;
  });
  KernelOpInterface writer = editor.getKernel(other.getOwner());
  // Equal layouts mean that the rows and columns written are those read.
  Layout layout = writer.getLayouts().back();
  if (!editor.isWritten(other) ||
      !canQuantize(writer, getResultFormat(quantize)) || !layout.isDense() ||
      layout != quantize.getLayouts().front())
    return;
  Value balance =
      quantize.getInputs().size() > 1 ? dispatch.getBuffers()[1] : nullptr;
  if (Operation *source = balance ? editor.findLastWriter(balance) : nullptr;
      source && !source->isBeforeInBlock(other.getOwner()))
    return;
  rows.getDefiningOp()->moveBefore(other.getOwner());
  editor.replace(other, rows);
  if (balance)
    appendBalance(writer, other.getOwner(), balance, quantize.getInputs()[1]);
  editor.erase(dispatch);
}

namespace {
struct FuseQuantizePass : exec::impl::FuseQuantizePassBase<FuseQuantizePass> {
  void runOnOperation() override {
    FailureOr<ProgramEditor> editor = ProgramEditor::get(getOperation());
    if (failed(editor))
      return signalPassFailure();
    for (DispatchOp dispatch : editor->getDispatches())
      if (auto quantize = dyn_cast<QuantizeOp>(*editor->getKernel(dispatch)))
        fuse(*editor, dispatch, quantize);
    editor->removeUnusedBuffers();
  }
};
} // namespace
