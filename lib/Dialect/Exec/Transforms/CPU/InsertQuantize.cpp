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
#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_INSERTQUANTIZEPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

/// The balance of each buffer and layout, which tied weights share.
using Balances = DenseMap<std::pair<Value, Attribute>, Value>;

/// Returns the balance of weights that only the call knows: the mean magnitude
/// of each row. That is never 0, and an input times it overflows only where the
/// product would.
static Value findBalance(ProgramEditor &editor, OpOperand &use,
                         const Layout &weights) {
  Extent depth = weights[Rows].getSize();
  Location loc = use.getOwner()->getLoc();
  OpBuilder b(editor.getKernel(use.getOwner()));
  auto kernel = exec::ReduceOp::create(
      b, loc, "balance", weights.transposeMatrices(),
      Layout::getDense({1, 1, depth}), Reduction::Mean, nullptr, nullptr);
  buildScalarRegion(
      b, loc, kernel.getBody(), b.getF32Type(), [&](ValueRange weight) {
        auto number = [&](float value) -> Value {
          return arith::ConstantOp::create(b, loc, b.getF32FloatAttr(value));
        };
        // A weight that is not finite spoils only its own column.
        constexpr float kLargest = 0x1p96F;
        Value size = math::AbsFOp::create(b, loc, weight.front());
        Value counts = arith::CmpFOp::create(b, loc, arith::CmpFPredicate::OLT,
                                             size, number(kLargest));
        return arith::AddFOp::create(
            b, loc, arith::SelectOp::create(b, loc, counts, size, number(0)),
            number(cpu::kMinMagnitude));
      });
  return editor.computeEarly(kernel, use.get(), depth * sizeof(float));
}

static void quantizeRows(ProgramEditor &editor, DispatchOp dispatch,
                         exec::MatmulOp op, Value balance) {
  OpOperand &use = dispatch->getOpOperand(0);
  Layout lhs = op.getLhs(), dense = Layout::getDense(lhs.getShape());
  Extent rows = lhs[Rows].getSize(), depth = lhs[Columns].getSize();
  cpu::RowLayout layout(op.getFormatAttr(), depth.getFactor());
  ProgramEditor::Quantization request{
      Arrangement::Rows,     {&use}, {lhs}, dense, layout.format,
      layout.getBytes(rows), nullptr};
  if (balance)
    request.inputs.push_back(
        Layout({Dimension(), Dimension(rows, 0), Dimension(depth, 1)}));
  editor.replace(use, editor.quantize(request, balance));
  op.setLhs(dense);
}

/// Returns the balance, if the format has one.
static Value quantizePanels(ProgramEditor &editor, OpOperand &use,
                            exec::MatmulOp op, const CPUScheduler &scheduler,
                            Balances &balances) {
  FormatAttr format = op.getFormatAttr();
  if (auto constant = use.get().getDefiningOp<exec::ConstantOp>();
      constant && op.getPacked()) {
    constant = editor.getConstant(constant, constant.getWeight(), format,
                                  /*isTransposed=*/false);
    editor.replace(use, constant.getResult());
    return constant.getBalance();
  }
  if (!op.getSchedule())
    op.setScheduleAttr(scheduler.schedule(op));
  Layout rhs = op.getRhs(), dense = Layout::getDense(rhs.getShape());
  cpu::PanelLayout layout(format, rhs[Rows].getSize().getFactor(),
                          op.getScheduleAttr().getTileColumns());
  auto onePanel =
      CPUScheduleAttr::get(op.getContext(), op.getScheduleAttr().getLanes(),
                           kRowGroup, layout.width, kRowGroup, layout.width);
  ProgramEditor::Quantization request{Arrangement::Panels,
                                      {&use},
                                      {rhs},
                                      dense,
                                      format,
                                      layout.getBytes(rhs[Columns].getSize()),
                                      onePanel};
  Value balance;
  if (format.isInteger()) {
    Value &known = balances[{use.get(), op.getRhsAttr()}];
    balance = known = known ? known : findBalance(editor, use, rhs);
    request.inputs.push_back(Layout({Dimension(), Dimension(layout.depth, 1),
                                     Dimension(rhs[Columns].getSize(), 0)}));
  }
  editor.replace(use, editor.quantize(request, balance));
  op.setRhs(dense);
  op.setPackedAttr(PackedAttr::get(op.getContext(), layout.width));
  return balance;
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
  Value heads = editor.quantize(
      {Arrangement::Heads,
       {&dispatch->getOpOperand(1), &dispatch->getOpOperand(2)},
       {key, value},
       Layout::getDense(key.getShape()),
       op.getFormatAttr(),
       layout.getBytes(key[Rows].getSize()) * key[Batch].getSize(),
       scheduler.scheduleHeads(op)});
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
    Balances balances;
    for (DispatchOp dispatch : editor->getDispatches()) {
      KernelOpInterface kernel = editor->getKernel(dispatch);
      if (getFactorFormat(kernel).isF32() || kernel.getStorageAttr())
        continue;
      if (auto attention = dyn_cast<exec::AttentionOp>(*kernel)) {
        quantizeHeads(*editor, dispatch, attention, scheduler);
      } else if (auto matmul = dyn_cast<exec::MatmulOp>(*kernel)) {
        Value balance = quantizePanels(*editor, dispatch->getOpOperand(1),
                                       matmul, scheduler, balances);
        quantizeRows(*editor, dispatch, matmul, balance);
      }
    }
    editor->removeUnusedBuffers();
  }
};
} // namespace
