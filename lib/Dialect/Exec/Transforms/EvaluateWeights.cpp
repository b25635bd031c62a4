//===- EvaluateWeights.cpp - Constants, evaluated into one block ----------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"
#include "vitattn/Dialect/VitAttn/IR/Halves.h"
#include "vitattn/Dialect/VitAttn/Transforms/WeightEvaluator.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_EVALUATEWEIGHTSPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

static cpu::PanelLayout getPanelLayout(exec::ConstantOp op) {
  return {op.getFormat(), op.getWeight().getType().getDimSize(0),
          getPanelWidth(op.getWeight())};
}

/// The balance comes before the panels.
static int64_t getBalanceBytes(exec::ConstantOp op) {
  return !op.getBalance()
             ? 0
             : int64_t(llvm::alignTo(getPanelLayout(op).depth * sizeof(float),
                                     kBufferAlignment));
}

static int64_t getBytes(exec::ConstantOp op) {
  if (op.getTransposed())
    return getElementCount(op.getTransposedShape()).getFactor() *
           getElementBytes(op.getElementType());
  if (op.getFormat())
    return getPanelLayout(op)
               .getBytes(getShape(op.getWeight()).back())
               .estimate(1) +
           getBalanceBytes(op);
  return getStoredBytes(op.getWeight());
}

static void writeTransposed(WeightEvaluator &evaluator, exec::ConstantOp op,
                            char *target) {
  WeightElements source = evaluator.read(op.getWeight());
  source.layout = source.layout.transposeMatrices();
  Shape shape = op.getTransposedShape();
  int64_t axis = llvm::size(shape) - 1, stride = shape.back().getFactor();
  Type element = op.getElementType();
  if (!element.isFloat(16))
    return source.copyMatrix(axis, target, stride);
  std::vector<float> exact(getElementCount(shape).getFactor());
  source.copyMatrix(axis, reinterpret_cast<char *>(exact.data()), stride);
  llvm::transform(exact, reinterpret_cast<uint16_t *>(target),
                  element.isF16() ? roundToF16 : roundFactorToBF16);
}

/// Fills zeroed memory.
static void write(WeightEvaluator &evaluator, exec::ConstantOp op,
                  char *target) {
  if (op.getTransposed())
    return writeTransposed(evaluator, op, target);
  if (!op.getFormat())
    return evaluator.write(op.getWeight(), target);
  std::vector<float> exact(getStoredBytes(op.getWeight()) / sizeof(float));
  evaluator.write(op.getWeight(), reinterpret_cast<char *>(exact.data()));
  cpu::PanelLayout layout = getPanelLayout(op);
  std::vector<float> balance(layout.depth, 1);
  if (op.getBalance()) {
    balance = layout.findBalance(exact);
    llvm::copy(balance, reinterpret_cast<float *>(target));
  }
  layout.pack(exact, balance,
              reinterpret_cast<uint32_t *>(target + getBalanceBytes(op)));
}

static void evaluate(ProgramOp program, ArrayRef<exec::ConstantOp> constants) {
  WeightEvaluator evaluator;
  SmallVector<int64_t> offsets{0};
  for (exec::ConstantOp op : constants) {
    op.getTransposed() ? evaluator.expectRead(op.getWeight())
                       : evaluator.expectWrite(op.getWeight());
    offsets.push_back(offsets.back() +
                      int64_t(llvm::alignTo(getBytes(op), kBufferAlignment)));
  }

  int64_t size = offsets.back();
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(size, kBufferAlignment);
  MutableArrayRef<char> bytes = blob.getMutableData();
  llvm::fill(bytes, 0);
  IRRewriter rewriter(program);
  for (auto [constant, offset] : llvm::zip(constants, offsets)) {
    exec::ConstantOp op = constant;
    write(evaluator, op, &bytes[offset]);
    rewriter.setInsertionPoint(op);
    for (OpResult buffer : op->getResults()) {
      int64_t start =
          offset + (buffer == op.getResult() ? getBalanceBytes(op) : 0);
      buffer.replaceAllUsesWith(
          WeightsOp::create(rewriter, op.getLoc(), buffer.getType(), start));
    }
    rewriter.eraseOp(op);
  }
  program.setWeightsAttr(DenseResourceElementsAttr::get(
      RankedTensorType::get({size}, rewriter.getI8Type()), "weights",
      std::move(blob)));
}

namespace {
struct EvaluateWeightsPass
    : exec::impl::EvaluateWeightsPassBase<EvaluateWeightsPass> {
  void runOnOperation() override {
    for (auto program : getOperation().getOps<ProgramOp>()) {
      auto constants = llvm::to_vector(program.getOps<exec::ConstantOp>());
      if (!constants.empty() && program.getWeights()) {
        program.emitOpError("has both constants and evaluated weights");
        return signalPassFailure();
      }
      if (!constants.empty())
        evaluate(program, constants);
      for (Operation &op :
           llvm::make_early_inc_range(llvm::reverse(*program.getBody())))
        if (!isa<ExecDialect>(op.getDialect()))
          op.erase();
    }
  }
};
} // namespace
