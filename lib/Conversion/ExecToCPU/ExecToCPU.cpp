//===- ExecToCPU.cpp - A program as functions -----------------------------===//
//
// Emits the model's side of lib/Runtime/Model.h, and one function for each
// kernel. A kernel's function is a task in the sense of the C interface. Its
// closure is an array of pointers: the run-time sizes, the scratch memory, and
// then the dispatch's buffers.
//
// The workspace holds the planned buffers, and then each worker's scratch.
//
//===----------------------------------------------------------------------===//

#include "KernelEmitter.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Runtime/Interface.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AttrTypeSubElements.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_EXECTOCPUPASS
#include "vitattn/Conversion/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::cpu;

namespace {
enum ClosureSlot : uint8_t { Sizes, Scratch, FirstBuffer };

class ProgramEmitter {
public:
  explicit ProgramEmitter(exec::ProgramOp program)
      : program(program), symbols(program->getParentOp()), outer(program),
        ptr(outer.getType<LLVM::LLVMPointerType>()), i32(outer.getI32Type()),
        i64(outer.getI64Type()), none(outer.getType<LLVM::LLVMVoidType>()) {}

  void emit();

private:
  /// Defines a function; `build` returns its result, if it has one.
  LLVM::LLVMFuncOp define(StringRef name, Type result, ArrayRef<Type> arguments,
                          function_ref<Value(cpu::Builder &, ValueRange)> build,
                          int64_t lanes = 1);
  auto getKernels() {
    return cast<ModuleOp>(symbols.getOp()).getOps<exec::KernelOpInterface>();
  }

  void emitConstants();
  void emitKernel(exec::KernelOpInterface kernel);
  void emitElementBound();
  void emitWorkspaceSize();
  void emitDispatches();
  void emitTypedEntry();

  exec::ProgramOp program;
  SymbolTable symbols;
  OpBuilder outer;
  Type ptr, i32, i64, none;
};
} // namespace

static std::string getFunctionName(Operation *kernel) {
  return (kKernelPrefix + SymbolTable::getSymbolName(kernel).getValue()).str();
}

/// Whole cache lines, so that no two workers share one.
static Int getScratchBytes(const KernelEmitter &emitter) {
  return divideCeil(emitter.getScratchSize() * sizeof(float),
                    exec::kBufferAlignment) *
         exec::kBufferAlignment;
}

LLVM::LLVMFuncOp
ProgramEmitter::define(StringRef name, Type result, ArrayRef<Type> arguments,
                       function_ref<Value(cpu::Builder &, ValueRange)> build,
                       int64_t lanes) {
  auto function =
      LLVM::LLVMFuncOp::create(outer, program.getLoc(), name,
                               LLVM::LLVMFunctionType::get(result, arguments));
  cpu::Builder b(program.getLoc(), function.addEntryBlock(outer), lanes);
  Value returned = build(b, function.getArguments());
  LLVM::ReturnOp::create(b, returned);
  return function;
}

void ProgramEmitter::emitConstants() {
  Location loc = program.getLoc();
  auto defineCount = [&](StringRef name, size_t count) {
    LLVM::GlobalOp::create(outer, loc, i64, /*isConstant=*/true,
                           LLVM::Linkage::External, name,
                           outer.getI64IntegerAttr(int64_t(count)));
  };
  defineCount("vitattn_model_tensor_count",
              program.getBody()->getNumArguments());
  defineCount("vitattn_model_size_count", program.getSizes().size());

  if (ElementsAttr weights = program.getWeightsAttr())
    LLVM::GlobalOp::create(
        outer, loc,
        LLVM::LLVMArrayType::get(outer.getI8Type(), weights.getNumElements()),
        /*isConstant=*/true, LLVM::Linkage::External, kWeightsSymbol, weights,
        exec::kBufferAlignment);
}

void ProgramEmitter::emitKernel(exec::KernelOpInterface kernel) {
  auto build = [&](cpu::Builder &b, ValueRange arguments) {
    Pointer closure = b.getPointer(arguments[0], ptr);
    Int task(b, arguments[1]);
    Int worker(b, arith::ExtUIOp::create(b, i64, arguments[2]));
    b.setLoc(kernel.getLoc());
    b.loadSizes(program.getSizes(), (closure + Sizes).load());

    std::unique_ptr<KernelEmitter> emitter = KernelEmitter::create(b, kernel);
    Pointer scratch = b.getPointer((closure + Scratch).load(), b.getI8Type());
    scratch = scratch + worker * getScratchBytes(*emitter);
    SmallVector<Value> buffers;
    for (int64_t index : llvm::seq(int64_t(kernel.getLayouts().size())))
      buffers.push_back((closure + (FirstBuffer + index)).load());
    emitter->emit(task, buffers, scratch.address);
    return Value();
  };
  define(getFunctionName(kernel), none, {ptr, i64, i32}, build,
         kernel.getScheduleAttr().getLanes());
}

/// In floating point, which cannot overflow whatever sizes the caller passes.
void ProgramEmitter::emitElementBound() {
  Type f64 = outer.getF64Type();
  auto build = [&](cpu::Builder &b, ValueRange arguments) {
    b.loadSizes(program.getSizes(), arguments[0]);
    auto toFloat = [&](Int value) -> Value {
      return arith::SIToFPOp::create(b, f64, value.materialize(b));
    };
    Value sum = toFloat(0);
    ExtentSum elements = program.getElements();
    for (const Extent &term : elements.getTerms()) {
      Value product = toFloat(term.getFactor());
      for (StringRef name : term.getSymbols())
        product = arith::MulFOp::create(
            b, product, toFloat(b.evaluate(Extent(b.getStringAttr(name)))));
      sum = arith::AddFOp::create(b, sum, product);
    }
    return sum;
  };
  define("vitattn_model_elements", f64, {ptr}, build);
}

void ProgramEmitter::emitWorkspaceSize() {
  auto build = [&](cpu::Builder &b, ValueRange arguments) {
    b.loadSizes(program.getSizes(), arguments[0]);
    Int scratch;
    for (exec::KernelOpInterface kernel : getKernels())
      scratch =
          max(scratch, getScratchBytes(*KernelEmitter::create(b, kernel)));
    Int planned = b.evaluate(program.getWorkspaceAttr().getValue());
    return (planned + scratch * Int(b, arguments[1])).materialize(b);
  };
  define("vitattn_model_workspace_bytes", i64, {ptr, i64}, build);
}

void ProgramEmitter::emitDispatches() {
  auto build = [&](cpu::Builder &b, ValueRange arguments) {
    Pointer tensors = b.getPointer(arguments[0], ptr);
    Pointer workspace = b.getPointer(arguments[2], b.getI8Type());
    Pointer weights = b.getPointer(arguments[3], b.getI8Type());
    Value sizes = arguments[1], parallelFor = arguments[4], pool = arguments[5];
    b.loadSizes(program.getSizes(), sizes);

    int64_t mostBuffers = 0;
    for (auto dispatch : program.getOps<exec::DispatchOp>())
      mostBuffers = std::max(mostBuffers, llvm::size(dispatch.getBuffers()));
    Pointer closure = b.allocate(ptr, FirstBuffer + mostBuffers);
    (closure + Sizes).store(sizes);
    Int planned = b.evaluate(program.getWorkspaceAttr().getValue());
    (closure + Scratch).store((workspace + planned).address);

    auto getAddress = [&](Value buffer) {
      if (auto tensor = dyn_cast<BlockArgument>(buffer))
        return (tensors + tensor.getArgNumber()).load();
      if (auto alloc = buffer.getDefiningOp<exec::AllocOp>())
        return (workspace + b.evaluate(alloc.getOffsetAttr().getValue()))
            .address;
      return (weights + buffer.getDefiningOp<exec::WeightsOp>().getOffset())
          .address;
    };
    for (auto dispatch : program.getOps<exec::DispatchOp>()) {
      auto kernel =
          symbols.lookup<exec::KernelOpInterface>(dispatch.getKernel());
      for (auto [index, buffer] : llvm::enumerate(dispatch.getBuffers())) {
        Value address = getAddress(buffer);
        (closure + int64_t(FirstBuffer + index)).store(address);
      }
      Int count = KernelEmitter::create(b, kernel)->getTaskCount();
      LLVM::CallOp::create(
          b, LLVM::LLVMFunctionType::get(none, {ptr, i64, ptr, ptr}),
          ValueRange{parallelFor, pool, count.materialize(b),
                     LLVM::AddressOfOp::create(b, ptr, getFunctionName(kernel)),
                     closure.address});
    }
    return Value();
  };
  define("vitattn_model_run", none, {ptr, ptr, ptr, ptr, ptr, ptr}, build);
}

/// The one entry point whose signature depends on the model. It passes its
/// arguments on as two arrays.
void ProgramEmitter::emitTypedEntry() {
  auto runArray = LLVM::LLVMFuncOp::create(
      outer, program.getLoc(), "vitattn_api_run_array",
      LLVM::LLVMFunctionType::get(i32, {ptr, ptr, ptr}));
  size_t tensorCount = program.getBody()->getNumArguments();
  SmallVector<Type> types(1 + tensorCount, ptr);
  types.append(program.getSizes().size(), i64);

  auto build = [&](cpu::Builder &b, ValueRange arguments) {
    auto toArray = [&](Type type, ValueRange values) {
      Pointer array = b.allocate(type, llvm::size(values));
      for (auto [index, value] : llvm::enumerate(values))
        (array + int64_t(index)).store(value);
      return array.address;
    };
    return LLVM::CallOp::create(
               b, runArray,
               ValueRange{arguments[0],
                          toArray(ptr, arguments.slice(1, tensorCount)),
                          toArray(i64, arguments.drop_front(1 + tensorCount))})
        .getResult();
  };
  define("vitattn_api_run", i32, types, build);
}

void ProgramEmitter::emit() {
  emitConstants();
  for (exec::KernelOpInterface kernel : getKernels())
    emitKernel(kernel);
  emitElementBound();
  emitWorkspaceSize();
  emitDispatches();
  emitTypedEntry();

  for (Operation *kernel : llvm::to_vector(getKernels()))
    kernel->erase();
  program.erase();
}

/// Checks that the passes which make the decisions have run.
static LogicalResult verifyReady(ModuleOp module, exec::ProgramOp program) {
  for (auto kernel : module.getOps<exec::KernelOpInterface>())
    if (!kernel.getScheduleAttr())
      return kernel.emitOpError(
          "has no schedule; run --vitattn-schedule first");
  if (program.getSizes().size() > runtime::kMaxSizes)
    return emitError(program.getLoc())
           << "expected at most " << runtime::kMaxSizes
           << " run-time sizes, but got " << program.getSizes().size()
           << "; fix some with --dim";
  if (!program.getWorkspaceAttr() ||
      !llvm::all_of(program.getOps<exec::AllocOp>(),
                    std::mem_fn(&exec::AllocOp::getOffsetAttr)))
    return program.emitOpError(
        "has no memory plan; run --vitattn-plan-memory first");
  return success();
}

namespace {
struct ExecToCPUPass : vitattn::impl::ExecToCPUPassBase<ExecToCPUPass> {
  void runOnOperation() override {
    exec::ProgramOp program =
        exec::getProgram(getOperation()).value_or(nullptr);
    if (!program || failed(verifyReady(getOperation(), program)))
      return signalPassFailure();
    ProgramEmitter(program).emit();
  }
};
} // namespace
