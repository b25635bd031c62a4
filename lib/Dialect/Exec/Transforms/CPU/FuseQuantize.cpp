//===- FuseQuantize.cpp - Convert factors where they are made -------------===//

#include "ProgramEditor.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_FUSEQUANTIZEPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

/// A kernel that has its schedule already must stay as it is.
static bool canQuantize(KernelOpInterface writer, FormatAttr format) {
  auto matmul = dyn_cast<exec::MatmulOp>(*writer);
  return !writer.getScheduleAttr() &&
         (isa<exec::LayerNormOp>(writer) ||
          (matmul && matmul.getPacked() && matmul.getFormat() &&
           format.hasBytes()));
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
  rows.getDefiningOp()->moveBefore(other.getOwner());
  editor.replace(other, rows);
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
