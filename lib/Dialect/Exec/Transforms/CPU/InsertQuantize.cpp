//===- InsertQuantize.cpp - Convert a CPU's factors -----------------------===//
//
// Panels and blocks of keys follow their reader's tiles, so such a reader gets
// its schedule here.
//
//===----------------------------------------------------------------------===//

#include "ProgramEditor.h"
#include "Scheduler.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_INSERTQUANTIZEPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

static void quantizeRows(ProgramEditor &editor, DispatchOp dispatch,
                         exec::MatmulOp op) {
  OpOperand &use = dispatch->getOpOperand(0);
  Layout lhs = op.getLhs(), dense = Layout::getDense(lhs.getShape());
  Extent rows = lhs[Rows].getSize(), depth = lhs[Columns].getSize();
  cpu::RowLayout layout(op.getFormatAttr(), depth.getFactor());
  ProgramEditor::Quantization request{
      Arrangement::Rows,     {&use}, {lhs}, dense, layout.format,
      layout.getBytes(rows), nullptr};
  auto weight = dispatch.getBuffers()[1].getDefiningOp<exec::ConstantOp>();
  Value balance = weight ? weight.getBalance() : nullptr;
  if (balance)
    request.inputs.push_back(
        Layout({Dimension(), Dimension(rows, 0), Dimension(depth, 1)}));
  editor.replace(use, editor.quantize(request, balance));
  op.setLhs(dense);
}

static void quantizePanels(ProgramEditor &editor, OpOperand &use,
                           exec::MatmulOp op, const CPUScheduler &scheduler) {
  FormatAttr format = op.getFormatAttr();
  if (auto constant = use.get().getDefiningOp<exec::ConstantOp>();
      constant && op.getPacked())
    return editor.replace(use, editor
                                   .getConstant(constant, constant.getWeight(),
                                                format,
                                                /*isTransposed=*/false)
                                   .getResult());
  if (!op.getSchedule())
    op.setScheduleAttr(scheduler.schedule(op));
  Layout rhs = op.getRhs(), dense = Layout::getDense(rhs.getShape());
  cpu::PanelLayout layout(format, rhs[Rows].getSize().getFactor(),
                          op.getScheduleAttr().getTileColumns());
  auto onePanel =
      CPUScheduleAttr::get(op.getContext(), op.getScheduleAttr().getLanes(),
                           kRowGroup, layout.width, kRowGroup, layout.width);
  editor.replace(use, editor.quantize({Arrangement::Panels,
                                       {&use},
                                       {rhs},
                                       dense,
                                       format,
                                       layout.getBytes(rhs[Columns].getSize()),
                                       onePanel}));
  op.setRhs(dense);
  op.setPackedAttr(PackedAttr::get(op.getContext(), layout.width));
}

/// The kernel keeps its f32 keys and values too, to tell which it may skip.
static void quantizeHeads(ProgramEditor &editor, DispatchOp dispatch,
                          exec::AttentionOp op, const CPUScheduler &scheduler) {
  if (!op.getSchedule())
    op.setScheduleAttr(scheduler.schedule(op));
  CPUScheduleAttr own = op.getScheduleAttr();
  Layout key = op.getKey(), value = op.getValue();
  cpu::HeadLayout layout(op.getFormatAttr(), own.getTaskRows(),
                         key[Columns].getSize().getFactor(),
                         value[Columns].getSize().getFactor());
  auto oneBlock = CPUScheduleAttr::get(
      op.getContext(), own.getLanes(), kRowGroup, own.getTileColumns(),
      layout.keysPerBlock, own.getTileColumns());
  Value heads = editor.quantize(
      {Arrangement::Heads,
       {&dispatch->getOpOperand(1), &dispatch->getOpOperand(2)},
       {key, value},
       Layout::getDense(key.getShape()),
       op.getFormatAttr(),
       layout.getBytes(key[Rows].getSize()) * key[Batch].getSize(),
       oneBlock});
  unsigned index = dispatch->getNumOperands() - op.getResultCount();
  dispatch->insertOperands(index, heads);
  op.setQuantizedHeads(true);
  editor.replace(dispatch->getOpOperand(index), heads);
}

namespace {
struct InsertQuantizePass
    : exec::impl::InsertQuantizePassBase<InsertQuantizePass> {
  void runOnOperation() override {
    auto target = getOperation()->getAttrOfType<CPUAttr>(kTargetAttrName);
    if (!target)
      return;
    FailureOr<ProgramEditor> editor = ProgramEditor::get(getOperation());
    if (failed(editor))
      return signalPassFailure();
    CPUScheduler scheduler(target.getCPU(), &getContext());
    for (DispatchOp dispatch : editor->getDispatches()) {
      KernelOpInterface kernel = editor->getKernel(dispatch);
      if (getFactorFormat(kernel).isF32() || kernel.getStorageAttr())
        continue;
      if (auto attention = dyn_cast<exec::AttentionOp>(*kernel)) {
        quantizeHeads(*editor, dispatch, attention, scheduler);
      } else if (auto matmul = dyn_cast<exec::MatmulOp>(*kernel)) {
        quantizePanels(*editor, dispatch->getOpOperand(1), matmul, scheduler);
        quantizeRows(*editor, dispatch, matmul);
      }
    }
    editor->removeUnusedBuffers();
  }
};
} // namespace
