//===- ProgramEditor.cpp - Changes to buffers and formats -----------------===//

#include "ProgramEditor.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

FailureOr<ProgramEditor> ProgramEditor::get(ModuleOp module) {
  FailureOr<ProgramOp> program = getProgram(module);
  if (failed(program))
    return failure();
  DenseSet<StringRef> seen;
  for (auto dispatch : program->getOps<DispatchOp>())
    if (!seen.insert(dispatch.getKernel()).second)
      return dispatch.emitOpError(
          "shares its kernel; run --vitattn-share-kernels later");
  return ProgramEditor(*program);
}

bool ProgramEditor::isWritten(OpOperand &use) const {
  Operation *dispatch = use.getOwner();
  return use.getOperandNumber() + getKernel(dispatch).getResultCount() >=
         dispatch->getNumOperands();
}

void ProgramEditor::replace(OpOperand &use, Value buffer) const {
  use.set(buffer);
  getKernel(use.getOwner())
      .setStorageFormat(use.getOperandNumber(),
                        cast<BufferType>(buffer.getType()).getFormat());
}

ConstantOp ProgramEditor::getConstant(ConstantOp original, Value weight,
                                      FormatAttr format, bool isTransposed) {
  ConstantOp &constant = constants[{weight, format, isTransposed}];
  if (!constant) {
    OpBuilder builder(original);
    Type balance = format.isInteger() ? builder.getType<BufferType>() : Type();
    constant = ConstantOp::create(builder, original.getLoc(),
                                  builder.getType<BufferType>(format), balance,
                                  weight, isTransposed);
  }
  return constant;
}

Value ProgramEditor::quantize(const Quantization &request, Value balance) {
  Operation *reader = request.uses.front()->getOwner();
  KernelOpInterface product = getKernel(reader);
  SmallVector<Attribute> storages;
  SmallVector<Value> buffers;
  for (OpOperand *use : request.uses) {
    storages.push_back(product.getStorages()[use->getOperandNumber()]);
    buffers.push_back(use->get());
  }
  if (balance) {
    storages.push_back(TypeAttr::get(Float32Type::get(reader->getContext())));
    buffers.push_back(balance);
  }
  storages.push_back(request.format);

  OpBuilder builder(product);
  auto kernel = QuantizeOp::create(
      builder, reader->getLoc(), "quantize", request.arrangement,
      getLayoutsAttr(builder.getContext(), request.inputs), request.result,
      builder.getArrayAttr(storages), request.schedule);
  Value &result =
      quantized[{buffers.front(), buffers.back(), kernel->getAttrDictionary()}];
  if (result) {
    kernel.erase();
    return result;
  }
  kernel.setSymName(("quantize_" + Twine(quantized.size() - 1)).str());
  symbols.insert(kernel);
  builder.setInsertionPoint(reader);
  result = AllocOp::create(builder, reader->getLoc(),
                           builder.getType<BufferType>(request.format),
                           request.bytes, /*offset=*/nullptr);
  buffers.push_back(result);
  DispatchOp::create(builder, reader->getLoc(), kernel.getSymName(), buffers);
  return result;
}

Operation *ProgramEditor::findLastWriter(Value buffer) const {
  Operation *last = nullptr;
  for (OpOperand &use : buffer.getUses())
    if (isWritten(use) && (!last || last->isBeforeInBlock(use.getOwner())))
      last = use.getOwner();
  return last;
}

Value ProgramEditor::computeEarly(KernelOpInterface kernel, Value input,
                                  const Extent &bytes) {
  OpBuilder builder(kernel.getContext());
  if (Operation *writer = findLastWriter(input))
    builder.setInsertionPointAfter(writer);
  else
    builder.setInsertionPointAfterValue(input);
  Value result = AllocOp::create(builder, kernel.getLoc(),
                                 builder.getType<BufferType>(), bytes,
                                 /*offset=*/nullptr);
  DispatchOp::create(builder, kernel.getLoc(), symbols.insert(kernel),
                     ValueRange{input, result});
  return result;
}

void ProgramEditor::erase(DispatchOp dispatch) {
  symbols.erase(getKernel(dispatch));
  dispatch.erase();
}

void ProgramEditor::removeUnusedBuffers() {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*program.getBody())))
    if (op.getNumResults() > 0 && op.use_empty())
      op.erase();
}
