//===- Program.cpp - Programs, buffers and dispatches ---------------------===//

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;

FailureOr<exec::ProgramOp> exec::getProgram(ModuleOp module) {
  auto programs = module.getOps<ProgramOp>();
  if (!llvm::hasSingleElement(programs))
    return emitError(module.getLoc())
           << "expected one 'exec.program', but got "
           << llvm::range_size(programs) << "; run --vitattn-to-exec first";
  return *programs.begin();
}

LogicalResult exec::ProgramOp::verifyRegions() {
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<BufferType>))
    return emitOpError("expected only buffers as arguments");
  if (getInputs().size() + getOutputs().size() != getBody()->getNumArguments())
    return emitOpError("expected the size of each input and output");
  for (Operation &op : *getBody()) {
    if (!isa<AllocOp, ConstantOp, WeightsOp, DispatchOp, GraphOpInterface,
             arith::ConstantOp>(op))
      return op.emitOpError("is not allowed in a program");
    if (isa<WeightsOp>(op) && !getWeights())
      return op.emitOpError("needs a program that has weights");
  }
  return success();
}

LogicalResult exec::AllocOp::verify() {
  ExtentSum bytes = getBytes();
  if (bytes.isZero() || llvm::any_of(bytes.getTerms(), [](const Extent &term) {
        return term.getFactor() < 0;
      }))
    return emitOpError() << "expected a size of positive terms, but got "
                         << getBytes().str();
  return success();
}

Type exec::ConstantOp::getElementType() {
  FormatAttr format = getFormat();
  return format ? format.getEntry() : getWeight().getType().getElementType();
}

Shape exec::ConstantOp::getTransposedShape() {
  // A GPU's asynchronous copies need this alignment.
  constexpr int64_t kColumnAlignment = 16;
  Shape shape = getShape(getWeight());
  std::swap(shape.back(), shape.end()[-2]);
  shape.back() = int64_t(
      llvm::alignTo(shape.back().getFactor(),
                    kColumnAlignment / getElementBytes(getElementType())));
  return shape;
}

Layout exec::ConstantOp::getLayout() {
  if (!getTransposed())
    return getStoredLayout(getWeight());
  Shape shape = getTransposedShape();
  return Layout::getDense(shape)
      .slice(llvm::size(shape) - 1, 0, getShape(getWeight()).end()[-2])
      .transposeMatrices();
}

LogicalResult exec::ConstantOp::verify() {
  if (!isWeight(getWeight()))
    return emitOpError(
        "expected a tensor that is computed from constants alone");
  FormatAttr format = getFormat();
  bool isPacked = getPanelWidth(getWeight()) > 0;
  if (getTransposed() && (getWeight().getType().getRank() < 2 || isPacked ||
                          (format && format.isInteger())))
    return emitOpError(
        "expected to transpose only unpacked matrices, and not into integers");
  if (getBalance() && (!format || !format.isInteger()))
    return emitOpError(
        "expected to balance only a weight in a format of integers");
  if (format && !getTransposed() && !isPacked)
    return emitOpError(
        "expected a weight in a format to be packed or transposed");
  return success();
}

LogicalResult
exec::DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<KernelOpInterface>(
      *this, getKernelAttr());
  if (!kernel)
    return emitOpError() << "expected " << getKernelAttr() << " to be a kernel";
  if (failed(ShapeChecker(*this).equal(llvm::size(getBuffers()),
                                       int64_t(kernel.getLayouts().size()),
                                       "the number of buffers")))
    return failure();
  for (auto [index, type] : llvm::enumerate(getBuffers().getTypes()))
    if (Type wanted =
            BufferType::get(getContext(), kernel.getStorageFormat(index));
        type != wanted)
      return emitOpError() << "expected buffer #" << index << " to be "
                           << wanted
                           << ", as the kernel's storage says, but got "
                           << type;
  return success();
}
