//===- StoreFactors.cpp - The format of a GPU's factors -------------------===//

#include "ProgramEditor.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "vitattn/Dialect/Exec/IR/MapLayouts.h"
#include "vitattn/Target/GPU.h"

#include "mlir/AsmParser/AsmParser.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_STOREFACTORSPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

namespace {
class FactorStorer {
public:
  FactorStorer(ProgramEditor &editor, FormatAttr format)
      : editor(editor), format(format) {}

  void storeWeight(OpOperand &use, exec::MatmulOp linear);
  void storeInFormat(AllocOp buffer);
  /// Returns the layout through which `linear` then reads that operand.
  Layout quantize(OpOperand &use, const Layout &layout);

private:
  /// Returns true if nothing is lost when the operand is stored in the format.
  bool allowsFormat(OpOperand &use) const;

  ProgramEditor &editor;
  FormatAttr format;
};
} // namespace

/// Tensor cores read a weight by columns, and have no use for a CPU's panels.
void FactorStorer::storeWeight(OpOperand &use, exec::MatmulOp linear) {
  auto original = use.get().getDefiningOp<exec::ConstantOp>();
  if (!original || original.getFormat())
    return;
  Value weight = original.getWeight();
  if (auto pack = weight.getDefiningOp<PackOp>())
    weight = pack.getInput();
  exec::ConstantOp columns =
      editor.getConstant(original, weight, format, /*isTransposed=*/true);
  editor.replace(use, columns.getResult());
  linear.setRhs(columns.getLayout().asMatrices(0, 1));
  linear.removePackedAttr();
}

static bool isCopy(KernelOpInterface kernel) {
  return isa<MapOp>(kernel) && kernel->getRegion(0).getNumArguments() == 1 &&
         llvm::hasSingleElement(kernel->getRegion(0).front());
}

bool FactorStorer::allowsFormat(OpOperand &use) const {
  KernelOpInterface kernel = editor.getKernel(use.getOwner());
  unsigned index = use.getOperandNumber();
  auto attention = dyn_cast<exec::AttentionOp>(*kernel);
  if (!kernel.getValueTypes()[index].isF32())
    return false;
  // A mean over heads builds up in memory, and its roundings would too.
  if (editor.isWritten(use))
    return !attention || attention.getAveragedHeads() == 1 ||
           index + 1 < use.getOwner()->getNumOperands();
  if (isCopy(kernel))
    return getResultFormat(kernel) == format;
  return index < (attention ? 3U : isa<exec::MatmulOp>(kernel) ? 2U : 0U);
}

void FactorStorer::storeInFormat(AllocOp buffer) {
  auto isRead = [&](OpOperand &use) { return !editor.isWritten(use); };
  if (llvm::none_of(buffer->getUses(), isRead) ||
      !llvm::all_of(buffer->getUses(),
                    [&](OpOperand &use) { return allowsFormat(use); }))
    return;
  OpOperand &any = *buffer->use_begin();
  Type old = editor.getKernel(any.getOwner())
                 .getStorageTypes()[any.getOperandNumber()];
  if (old.isF32() && format.isF32())
    return;
  Extent bytes = buffer.getBytes().getTerms().front();
  buffer.setBytes(bytes.withFactor(bytes.getFactor() / getElementBytes(old) *
                                   getElementBytes(format.getEntry())));
  buffer.getResult().setType(BufferType::get(format.getContext(), format));
  for (OpOperand *use :
       llvm::to_vector(llvm::make_pointer_range(buffer->getUses())))
    editor.replace(*use, buffer);
}

Layout FactorStorer::quantize(OpOperand &use, const Layout &layout) {
  if (editor.getKernel(use.getOwner())
          .getStorageTypes()[use.getOperandNumber()] == format.getEntry())
    return layout;
  Layout dense = Layout::getDense(layout.getShape());
  Layout copied[] = {layout, dense};
  regroupForMap(copied);
  Extent bytes =
      getElementCount(layout.getShape()) * getElementBytes(format.getEntry());
  editor.replace(use, editor.quantize({Arrangement::Strided,
                                       {&use},
                                       {copied[0]},
                                       copied[1],
                                       format,
                                       bytes,
                                       nullptr}));
  return dense;
}

namespace {
struct StoreFactorsPass : exec::impl::StoreFactorsPassBase<StoreFactorsPass> {
  void runOnOperation() override {
    auto target = getOperation()->getAttrOfType<GPUAttr>(kTargetAttrName);
    if (!target)
      return;
    FailureOr<ProgramEditor> editor = ProgramEditor::get(getOperation());
    if (failed(editor))
      return signalPassFailure();
    // Each of a GPU's precisions is the name of a float type.
    auto format =
        FormatAttr::get(parseType(target.getPrecision(), &getContext()));
    for (auto kernel : getOperation().getOps<KernelOpInterface>())
      if (isa<exec::MatmulOp, exec::AttentionOp>(kernel) && !format.isF32())
        kernel->setAttr("format", format);

    FactorStorer storer(*editor, format);
    // Going backward, the format passes through copies.
    auto buffers = llvm::to_vector(editor->program.getOps<AllocOp>());
    for (AllocOp buffer : llvm::reverse(buffers))
      storer.storeInFormat(buffer);
    for (DispatchOp dispatch : editor->getDispatches()) {
      auto linear = dyn_cast<exec::MatmulOp>(*editor->getKernel(dispatch));
      if (!linear || !linear.getLinear())
        continue;
      storer.storeWeight(dispatch->getOpOperand(1), linear);
      if (linear.getLhs()[Columns].getSize().getFactor() <= GPU::kMaxLayerWidth)
        continue;
      linear.setLhs(
          storer.quantize(dispatch->getOpOperand(0), linear.getLhs()));
      linear.setRhs(
          storer.quantize(dispatch->getOpOperand(1), linear.getRhs()));
    }
    editor->removeUnusedBuffers();
  }
};
} // namespace
