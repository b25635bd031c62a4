//===- ExecToCPU.cpp - A program as functions -----------------------------===//
//
// Emits the model's side of lib/Runtime/CPURuntime.cpp, and one function for
// each kernel. A kernel's function is a task in the sense of the C interface.
// Its closure is an array of pointers: the run-time sizes, the scratch memory,
// and then the dispatch's buffers.
//
// The workspace holds the planned buffers, and then each worker's scratch.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"

#include "vitattn/Conversion/Emitter/HostEmitter.h"
#include "vitattn/Conversion/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_EXECTOCPUPASS
#include "vitattn/Conversion/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
enum ClosureSlot : uint8_t { Sizes, Scratch, FirstBuffer };

class ProgramEmitter : HostEmitter {
public:
  ProgramEmitter(exec::ProgramOp program, const CPU &cpu)
      : HostEmitter(program), cpu(cpu) {}
  void emit();

private:
  void emitKernel(exec::KernelOpInterface kernel);
  void emitWorkspaceSize();
  void emitDispatches();

  const CPU &cpu;
  /// The scratch of one worker: enough for each kernel emitted so far.
  ExtentSum scratchBytes;
};
} // namespace

static std::string getFunctionName(Operation *kernel) {
  return (kKernelPrefix + SymbolTable::getSymbolName(kernel).getValue()).str();
}

/// Whole cache lines, so that no two workers share one.
static ExtentSum toBytes(const ExtentSum &floats) {
  ExtentSum bytes;
  for (const Extent &term : floats.getTerms())
    bytes += term.withFactor(int64_t(llvm::alignTo(
        term.getFactor() * sizeof(float), exec::kBufferAlignment)));
  return bytes;
}

/// Raises each term of `bound` to the like term of `sum`.
static void cover(ExtentSum &bound, const ExtentSum &sum) {
  ExtentSum missing = sum;
  missing += bound * -1;
  for (const Extent &term : missing.getTerms())
    if (term.getFactor() > 0)
      bound += term;
}

void ProgramEmitter::emitKernel(exec::KernelOpInterface kernel) {
  auto build = [&](emitter::Builder &b, ValueRange arguments) {
    Pointer closure = b.getPointer(arguments[0], ptr);
    Int task(b, arguments[1]);
    Int worker(b, arith::ExtUIOp::create(b, i64, arguments[2]));
    b.setLoc(kernel.getLoc());
    b.loadSizes(program.getSizes(), (closure + Sizes).load());

    std::unique_ptr<KernelEmitter> emitter =
        KernelEmitter::create(b, kernel, cpu);
    Pointer scratch = b.getPointer((closure + Scratch).load(), b.getI8Type());
    ExtentSum bytes = toBytes(emitter->getScratchSize());
    cover(scratchBytes, bytes);
    SmallVector<Value> buffers;
    for (int64_t index : llvm::seq(int64_t(kernel.getLayouts().size())))
      buffers.push_back((closure + (FirstBuffer + index)).load());
    emitter->emit(task, buffers,
                  (scratch + worker * b.evaluate(bytes)).address);
    return Value();
  };
  define(getFunctionName(kernel), none, {ptr, i64, i32}, build,
         kernel.getScheduleAttr().getLanes());
}

void ProgramEmitter::emitWorkspaceSize() {
  auto build = [&](emitter::Builder &b, ValueRange arguments) {
    b.loadSizes(program.getSizes(), arguments[0]);
    Int planned = b.evaluate(program.getWorkspaceAttr().getValue());
    return (planned + b.evaluate(scratchBytes) * Int(b, arguments[1]))
        .materialize(b);
  };
  define("vitattn_model_workspace_bytes", i64, {ptr, i64}, build);
  program->getParentOp()->setAttr(exec::kScratchAttrName,
                                  outer.getAttr<SizeAttr>(scratchBytes));
}

void ProgramEmitter::emitDispatches() {
  auto build = [&](emitter::Builder &b, ValueRange arguments,
                   ArrayRef<exec::DispatchOp> dispatches) {
    Pointer workspace = b.getPointer(arguments[2], b.getI8Type());
    Value sizes = arguments[1], parallelFor = arguments[4], pool = arguments[5];

    int64_t mostBuffers = 0;
    for (auto dispatch : dispatches)
      mostBuffers = std::max(mostBuffers, llvm::size(dispatch.getBuffers()));
    Pointer closure = b.allocate(ptr, FirstBuffer + mostBuffers);
    (closure + Sizes).store(sizes);
    Int planned = b.evaluate(program.getWorkspaceAttr().getValue());
    (closure + Scratch).store((workspace + planned).address);

    for (auto dispatch : dispatches) {
      auto kernel =
          symbols.lookup<exec::KernelOpInterface>(dispatch.getKernel());
      for (auto [index, buffer] : llvm::enumerate(dispatch.getBuffers())) {
        Value address = getAddress(b, buffer, arguments);
        (closure + int64_t(FirstBuffer + index)).store(address);
      }
      Int count = KernelEmitter::create(b, kernel, cpu)->getTaskCount();
      LLVM::CallOp::create(
          b, LLVM::LLVMFunctionType::get(none, {ptr, i64, ptr, ptr}),
          ValueRange{parallelFor, pool, count.materialize(b),
                     LLVM::AddressOfOp::create(b, ptr, getFunctionName(kernel)),
                     closure.address});
    }
  };
  defineDispatches("vitattn_model_run", 6, build);
}

void ProgramEmitter::emit() {
  for (exec::KernelOpInterface kernel : getKernels())
    emitKernel(kernel);
  emitWorkspaceSize();
  emitDispatches();
  finish(/*takesStream=*/false);
}

/// Returns true if the kernel has its factors in its own format.
static bool hasItsFactors(exec::KernelOpInterface kernel) {
  FormatAttr format = exec::getFactorFormat(kernel);
  if (auto attention = dyn_cast<exec::AttentionOp>(*kernel))
    return attention.getQuantizedHeads() != format.isF32();
  return format.isF32() || (kernel.getStorageFormat(0) == format &&
                            kernel.getStorageFormat(1) == format);
}

static LogicalResult verifyKernels(ModuleOp module) {
  for (auto kernel : module.getOps<exec::KernelOpInterface>()) {
    if (!kernel.getScheduleAttr())
      return kernel.emitOpError(
          "has no schedule; run --vitattn-schedule first");
    if (!hasItsFactors(kernel))
      return kernel.emitOpError("has factors that are not in its format; run "
                                "--vitattn-insert-quantize first");
  }
  return success();
}

namespace {
struct ExecToCPUPass : vitattn::impl::ExecToCPUPassBase<ExecToCPUPass> {
  using Base::Base;
  void runOnOperation() override {
    FailureOr<CPU> target = exec::getTargetCPU(getOperation(), cpu);
    if (failed(target))
      return signalPassFailure();
    exec::ProgramOp program =
        exec::getProgram(getOperation()).value_or(nullptr);
    if (!program || failed(verifyKernels(getOperation())) ||
        failed(verifyPlanned(program)))
      return signalPassFailure();
    ProgramEmitter(program, *target).emit();
  }
};
} // namespace
