//===- ExecToCPU.cpp - A program as functions -----------------------------===//
//
// Emits the model's side of lib/Runtime/CPURuntime.cpp, and one function for
// each kernel. A kernel's function is a task in the sense of the C interface.
// Its closure is an array of pointers: the run-time sizes, the scratch memory,
// the narrowed factors, and then the dispatch's buffers.
//
// The workspace holds the planned buffers, the narrowed factors of the kernel
// that is running, and then each worker's scratch.
//
//===----------------------------------------------------------------------===//

#include "../Emitter/HostEmitter.h"
#include "KernelEmitter.h"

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
enum ClosureSlot : uint8_t { Sizes, Scratch, Narrowed, FirstBuffer };

enum class KernelStep : uint8_t { Narrowing, Main };

class ProgramEmitter : HostEmitter {
public:
  ProgramEmitter(exec::ProgramOp program, const CPU &cpu)
      : HostEmitter(program), cpu(cpu) {}
  void emit();

private:
  void emitStep(exec::KernelOpInterface kernel, KernelStep step);
  /// Returns the most bytes that any kernel needs of some memory.
  Int getMostBytes(emitter::Builder &b,
                   Int (KernelEmitter::*getFloats)() const);
  void emitWorkspaceSize();
  void emitDispatches();

  const CPU &cpu;
  /// Takes the sizes, and returns where the scratch starts in the workspace.
  LLVM::LLVMFuncOp sharedBytes;
};
} // namespace

static ArrayRef<KernelStep> getSteps(Operation *kernel) {
  static constexpr KernelStep kSteps[] = {KernelStep::Narrowing,
                                          KernelStep::Main};
  return ArrayRef(kSteps).drop_front(!exec::hasNarrowingStep(kernel));
}

static std::string getFunctionName(Operation *kernel, KernelStep step) {
  return (kKernelPrefix + SymbolTable::getSymbolName(kernel).getValue() +
          (step == KernelStep::Narrowing ? kNarrowingSuffix : ""))
      .str();
}

/// Whole cache lines, so that no two workers share one.
static Int toBytes(Int floats) {
  return divideCeil(floats * sizeof(float), exec::kBufferAlignment) *
         exec::kBufferAlignment;
}

Int ProgramEmitter::getMostBytes(emitter::Builder &b,
                                 Int (KernelEmitter::*getFloats)() const) {
  Int most;
  for (exec::KernelOpInterface kernel : getKernels())
    most = max(most,
               std::invoke(getFloats, KernelEmitter::create(b, kernel, cpu)));
  return toBytes(most);
}

void ProgramEmitter::emitStep(exec::KernelOpInterface kernel, KernelStep step) {
  auto build = [&](emitter::Builder &b, ValueRange arguments) {
    Pointer closure = b.getPointer(arguments[0], ptr);
    Int task(b, arguments[1]);
    Int worker(b, arith::ExtUIOp::create(b, i64, arguments[2]));
    b.setLoc(kernel.getLoc());
    b.loadSizes(program.getSizes(), (closure + Sizes).load());

    std::unique_ptr<KernelEmitter> emitter =
        KernelEmitter::create(b, kernel, cpu);
    Pointer scratch = b.getPointer((closure + Scratch).load(), b.getI8Type());
    scratch = scratch + worker * toBytes(emitter->getScratchSize());
    Memory memory{{}, scratch.address, (closure + Narrowed).load()};
    for (int64_t index : llvm::seq(int64_t(kernel.getLayouts().size())))
      memory.buffers.push_back((closure + (FirstBuffer + index)).load());
    if (step == KernelStep::Narrowing)
      emitter->emitNarrowing(task, memory);
    else
      emitter->emit(task, memory);
    return Value();
  };
  define(getFunctionName(kernel, step), none, {ptr, i64, i32}, build,
         kernel.getScheduleAttr().getLanes());
}

void ProgramEmitter::emitWorkspaceSize() {
  sharedBytes = define(
      "shared_bytes", i64, {ptr},
      [&](emitter::Builder &b, ValueRange arguments) {
        b.loadSizes(program.getSizes(), arguments[0]);
        Int planned = b.evaluate(program.getWorkspaceAttr().getValue());
        return (planned + getMostBytes(b, &KernelEmitter::getNarrowedSize))
            .materialize(b);
      });
  auto build = [&](emitter::Builder &b, ValueRange arguments) {
    b.loadSizes(program.getSizes(), arguments[0]);
    Int shared(b,
               LLVM::CallOp::create(b, sharedBytes, arguments[0]).getResult());
    Int scratch = getMostBytes(b, &KernelEmitter::getScratchSize);
    return (shared + scratch * Int(b, arguments[1])).materialize(b);
  };
  define("vitattn_model_workspace_bytes", i64, {ptr, i64}, build);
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
    (closure + Narrowed).store((workspace + planned).address);
    Int shared(b, LLVM::CallOp::create(b, sharedBytes, sizes).getResult());
    (closure + Scratch).store((workspace + shared).address);

    for (auto dispatch : dispatches) {
      auto kernel =
          symbols.lookup<exec::KernelOpInterface>(dispatch.getKernel());
      for (auto [index, buffer] : llvm::enumerate(dispatch.getBuffers())) {
        Value address = getAddress(b, buffer, arguments);
        (closure + int64_t(FirstBuffer + index)).store(address);
      }
      std::unique_ptr<KernelEmitter> emitter =
          KernelEmitter::create(b, kernel, cpu);
      for (KernelStep step : getSteps(kernel)) {
        Int count = step == KernelStep::Narrowing
                        ? emitter->getNarrowingTaskCount()
                        : emitter->getTaskCount();
        LLVM::CallOp::create(
            b, LLVM::LLVMFunctionType::get(none, {ptr, i64, ptr, ptr}),
            ValueRange{parallelFor, pool, count.materialize(b),
                       LLVM::AddressOfOp::create(b, ptr,
                                                 getFunctionName(kernel, step)),
                       closure.address});
      }
    }
  };
  defineDispatches("vitattn_model_run", 6, build);
}

void ProgramEmitter::emit() {
  for (exec::KernelOpInterface kernel : getKernels())
    for (KernelStep step : getSteps(kernel))
      emitStep(kernel, step);
  emitWorkspaceSize();
  emitDispatches();
  finish(/*takesStream=*/false);
}

static LogicalResult verifyScheduled(ModuleOp module) {
  for (auto kernel : module.getOps<exec::KernelOpInterface>())
    if (!kernel.getScheduleAttr())
      return kernel.emitOpError(
          "has no schedule; run --vitattn-schedule first");
  return success();
}

namespace {
struct ExecToCPUPass : vitattn::impl::ExecToCPUPassBase<ExecToCPUPass> {
  using Base::Base;
  void runOnOperation() override {
    exec::ProgramOp program =
        exec::getProgram(getOperation()).value_or(nullptr);
    if (!program || failed(verifyScheduled(getOperation())) ||
        failed(verifyPlanned(program)))
      return signalPassFailure();
    FailureOr<CPU> target = CPU::get(cpu, program.getLoc());
    if (failed(target))
      return signalPassFailure();
    ProgramEmitter(program, *target).emit();
  }
};
} // namespace
