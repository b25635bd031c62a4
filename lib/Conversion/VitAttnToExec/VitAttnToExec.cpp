//===- VitAttnToExec.cpp - Graph ops to kernels ---------------------------===//
//
// Each op that computes becomes one kernel, whose layouts are its operands'
// placements regrouped as batches of matrices.
//
//===----------------------------------------------------------------------===//

#include "ProgramBuilder.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_VITATTNTOEXECPASS
#include "vitattn/Conversion/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

namespace {
/// Collects a kernel's buffers in order, and gives each one's layout as a batch
/// of matrices.
class KernelOperands {
public:
  /// The kernel's batch has `batchShape`.
  KernelOperands(ProgramBuilder &program, ArrayRef<Extent> batchShape)
      : program(program), batchShape(batchShape) {}

  /// Adds a tensor whose axes after the batch are rows, but for the last.
  Layout add(const Placement &placement) {
    placements.push_back(placement);
    return placement.layout.asMatrices(
        llvm::size(batchShape),
        std::max<int64_t>(placement.layout.getRank() - 1, 0));
  }

  /// Adds an operand that is a batch of matrices, broadcast to the kernel's.
  Layout addMatrices(OpOperand &use) {
    Shape shape = batchShape, own = getShape(use.get());
    shape.append(own.end() - 2, own.end());
    return add(program.read(use).broadcast(shape));
  }

  /// Adds operands that are broadcast to `shape`.
  ArrayAttr addExtras(MLIRContext *context, MutableArrayRef<OpOperand> uses,
                      ArrayRef<Extent> shape) {
    SmallVector<Layout> layouts;
    for (OpOperand &use : uses)
      layouts.push_back(add(program.read(use).broadcast(shape)));
    return exec::getLayoutsAttr(context, layouts);
  }

  ArrayRef<Placement> get() const { return placements; }

private:
  ProgramBuilder &program;
  Shape batchShape;
  SmallVector<Placement, 4> placements;
};
} // namespace

static Shape getBatchShape(Value matrices) {
  return Shape(ArrayRef<Extent>(getShape(matrices)).drop_back(2));
}

/// Returns true for a convolution of an image, as opposed to one of features or
/// a merge of heads.
static bool readsPatches(LinearOp op) {
  std::optional<Layout> view = getLayoutInRoot(op.getInput());
  return view && view->getDimensions().back().isSplit() &&
         !isa_and_present<AttentionOp, LayerNormOp, LinearOp, MatmulOp>(
             getViewRoot(op.getInput()).getDefiningOp());
}

static void lower(ProgramBuilder &program, LinearOp op) {
  KernelOperands operands(program, {});
  Layout lhs = operands.add(program.read(op.getInputMutable()));
  Layout rhs = operands.add(program.read(op.getWeightMutable()));
  // The bias is one more operand of the epilogue.
  ValueRange extraValues = op->getOperands().drop_front(2);
  ArrayAttr extras = operands.addExtras(
      op.getContext(), op->getOpOperands().drop_front(2), getShape(op));
  Layout result = operands.add(program.write(op->getResult(0)));
  auto kernel = program.dispatch<exec::MatmulOp>(
      op.getLoc(), operands.get(), lhs, rhs, extras, result,
      dyn_cast_if_present<PackedAttr>(op.getWeight().getType().getEncoding()),
      /*linear=*/true, readsPatches(op), exec::FormatAttr(),
      exec::GPUTilingAttr());

  OpBuilder builder(op.getContext());
  auto build = [&](ValueRange arguments) {
    SmallVector<Value> scalars(arguments);
    if (op.getBias()) {
      scalars[0] =
          arith::AddFOp::create(builder, op.getLoc(), scalars[0], scalars[1]);
      scalars.erase(scalars.begin() + 1);
    }
    return inlineScalarRegion(builder, op.getEpilogue(), scalars);
  };
  if (op.getBias() || !op.getEpilogue().empty())
    buildScalarRegion(builder, op.getLoc(), kernel.getBody(),
                      getFusedArgumentTypes(op.getContext(), extraValues),
                      build);
}

static void lower(ProgramBuilder &program, MatmulOp op) {
  KernelOperands operands(program, getBatchShape(op));
  Layout lhs = operands.addMatrices(op.getLhsMutable());
  Layout rhs = operands.addMatrices(op.getRhsMutable());
  Layout result = operands.add(program.write(op->getResult(0)));
  program.dispatch<exec::MatmulOp>(
      op.getLoc(), operands.get(), lhs,
      op.getTransposeRhs() ? rhs.transposeMatrices() : rhs,
      exec::getLayoutsAttr(op.getContext(), {}), result, PackedAttr(),
      /*linear=*/false, /*reads_patches=*/false, exec::FormatAttr(),
      exec::GPUTilingAttr());
}

static void lower(ProgramBuilder &program, AttentionOp op) {
  KernelOperands operands(program, getBatchShape(op.getOutput()));
  Layout query = operands.addMatrices(op.getQueryMutable());
  Layout key = operands.addMatrices(op.getKeyMutable());
  Layout value = operands.addMatrices(op.getValueMutable());
  ArrayAttr extras = operands.addExtras(op.getContext(), op.getExtrasMutable(),
                                        op.getScoreShape());
  Layout output = operands.add(program.write(op->getResult(0)));
  LayoutAttr weights;
  int64_t heads = op.getAveragedHeads().value_or(1);
  if (op.getWeights()) {
    Placement placement = program.write(op->getResult(1));
    int64_t rank = placement.layout.getRank();
    Layout matrices = placement.layout.asMatrices(rank - 2, rank - 1);
    Dimension batch = matrices[exec::Batch];
    batch.append(Step{heads, 0});
    operands.add(placement);
    weights = LayoutAttr::get(
        op.getContext(),
        Layout({batch, matrices[exec::Rows], matrices[exec::Columns]},
               matrices.getOffset()));
  }
  auto kernel = program.dispatch<exec::AttentionOp>(
      op.getLoc(), operands.get(), query, key, value, extras,
      /*quantized_heads=*/false, output, weights, op.getScale(),
      op.getZeroNanRows(), heads, exec::FormatAttr(), exec::GPUTilingAttr());
  IRMapping mapping;
  op.getScores().cloneInto(&kernel.getBody(), mapping);
}

static void lower(ProgramBuilder &program, SoftmaxOp op) {
  int64_t axis = normalizeAxis(op.getAxis(), op);
  auto order = llvm::to_vector(llvm::seq(op.getType().getRank()));
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  KernelOperands operands(program, {});
  auto addRows = [&](const Placement &placement) {
    return operands.add({placement.buffer, placement.layout.transpose(order),
                         placement.element});
  };
  Layout input = addRows(program.read(op.getInputMutable()));
  Layout result = addRows(program.write(op->getResult(0)));
  program.dispatch<exec::SoftmaxOp>(op.getLoc(), operands.get(), input, result);
}

static void lower(ProgramBuilder &program, LayerNormOp op) {
  KernelOperands operands(program, {});
  Layout input = operands.add(program.read(op.getInputMutable()));
  ArrayAttr extras =
      operands.addExtras(op.getContext(), op.getExtrasMutable(), getShape(op));
  Layout result = operands.add(program.write(op->getResult(0)));
  auto kernel = program.dispatch<exec::LayerNormOp>(
      op.getLoc(), operands.get(), input, extras, result, op.getEpsilon(),
      op.getRms());
  IRMapping mapping;
  op.getEpilogue().cloneInto(&kernel.getBody(), mapping);
}

static void lower(ProgramBuilder &program, ReduceOp op) {
  // The kernel's lanes run over the axes after the reduced one or, if those
  // are trivial, over the axes before it.
  int64_t axis = normalizeAxis(op.getAxis(), op);
  bool isLast =
      getElementCount(ArrayRef<Extent>(getShape(op)).drop_front(axis)) == 1;
  auto regroup = [&](const Placement &placement) {
    Layout layout = placement.layout.asMatrices(axis, axis + 1);
    return isLast ? layout.transpose({2, 1, 0}) : layout;
  };
  Placement input = program.read(op.getInputMutable());
  Placement result = program.write(op->getResult(0));
  program.dispatch<exec::ReduceOp>(op.getLoc(), {input, result}, regroup(input),
                                   regroup(result), op.getKind());
}

static void lower(ProgramBuilder &program, ConcatOp op) {
  for (OpOperand &input : op->getOpOperands()) {
    Placement from = program.read(input), to = program.getPart(input);
    if (from != to)
      program.copy(input.get(), from, to);
  }
}

static void lowerPointwise(ProgramBuilder &program, Operation *op) {
  SmallVector<Placement> inputs;
  for (OpOperand &input : op->getOpOperands())
    inputs.push_back(program.read(input).broadcast(getShape(op->getResult(0))));
  program.map(op->getLoc(), inputs, getElementTypes(op->getOperands()),
              program.write(op->getResult(0)),
              [&](OpBuilder &builder, ValueRange arguments) {
                return inlinePointwise(builder, op, arguments);
              });
}

namespace {
struct VitAttnToExecPass
    : vitattn::impl::VitAttnToExecPassBase<VitAttnToExecPass> {
  void runOnOperation() override {
    func::FuncOp function = getGraph(getOperation()).value_or(nullptr);
    if (!function || failed(verifyNamedGraph(function)))
      return signalPassFailure();

    FailureOr<TargetAttrInterface> target = getTarget(function);
    if (failed(target))
      return signalPassFailure();
    getOperation()->setAttr(kTargetAttrName, *target);

    ProgramBuilder program(function, *target);
    for (Operation *op : function.getOps<GraphOpInterface>()) {
      if (isa<ViewOpInterface>(op) || isWeight(op->getResult(0)) ||
          program.absorbs(op))
        continue;
      TypeSwitch<Operation *>(op)
          .Case<LinearOp, MatmulOp, AttentionOp, SoftmaxOp, LayerNormOp,
                ReduceOp, ConcatOp>([&](auto typed) { lower(program, typed); })
          .Default([&](Operation *) { lowerPointwise(program, op); });
    }
    program.finish();
    function.erase();
  }
};
} // namespace
