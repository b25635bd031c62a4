//===- HostEmitter.cpp - What every target's host code has ----------------===//

#include "vitattn/Conversion/Emitter/HostEmitter.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Runtime/Status.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::emitter;

LogicalResult emitter::verifyPlanned(exec::ProgramOp program) {
  if (program.getSizes().size() > runtime::kMaxSizes)
    return emitError(program.getLoc())
           << "expected at most " << runtime::kMaxSizes
           << " run-time sizes, but got " << program.getSizes().size()
           << "; fix some with --dim";
  if (!program.getOps<exec::ConstantOp>().empty())
    return program.emitOpError(
        "has weights without bytes; run --vitattn-evaluate-weights first");
  if (!program.getWorkspaceAttr() ||
      !llvm::all_of(program.getOps<exec::AllocOp>(),
                    std::mem_fn(&exec::AllocOp::getOffsetAttr)))
    return program.emitOpError(
        "has no memory plan; run --vitattn-plan-memory first");
  return success();
}

HostEmitter::HostEmitter(exec::ProgramOp program)
    : program(program), symbols(program->getParentOp()), outer(program),
      ptr(outer.getType<LLVM::LLVMPointerType>()), i32(outer.getI32Type()),
      i64(outer.getI64Type()), none(outer.getType<LLVM::LLVMVoidType>()) {}

void HostEmitter::defineConstant(StringRef name, Type type, Attribute value) {
  LLVM::GlobalOp::create(outer, program.getLoc(), type, /*isConstant=*/true,
                         LLVM::Linkage::External, name, value);
}

void HostEmitter::defineCount(StringRef name, int64_t count) {
  defineConstant(name, i64, outer.getI64IntegerAttr(count));
}

Value HostEmitter::toArray(Builder &b, Type type, ValueRange values) {
  Pointer array = b.allocate(type, llvm::size(values));
  for (auto [index, value] : llvm::enumerate(values))
    (array + int64_t(index)).store(value);
  return array.address;
}

Value HostEmitter::getAddress(Builder &b, Value buffer,
                              ValueRange arguments) const {
  if (auto tensor = dyn_cast<BlockArgument>(buffer))
    return (b.getPointer(arguments[0], ptr) + tensor.getArgNumber()).load();
  Pointer workspace = b.getPointer(arguments[2], b.getI8Type());
  Pointer weights = b.getPointer(arguments[3], b.getI8Type());
  if (auto alloc = buffer.getDefiningOp<exec::AllocOp>())
    return (workspace + b.evaluate(alloc.getOffsetAttr().getValue())).address;
  return (weights + buffer.getDefiningOp<exec::WeightsOp>().getOffset())
      .address;
}

LLVM::LLVMFuncOp
HostEmitter::define(StringRef name, Type result, ArrayRef<Type> arguments,
                    function_ref<Value(emitter::Builder &, ValueRange)> build,
                    int64_t lanes) {
  auto function =
      LLVM::LLVMFuncOp::create(outer, program.getLoc(), name,
                               LLVM::LLVMFunctionType::get(result, arguments));
  emitter::Builder b(program.getLoc(), function.addEntryBlock(outer), lanes);
  Value returned = build(b, function.getArguments());
  LLVM::ReturnOp::create(b, returned);
  return function;
}

void HostEmitter::defineDispatches(
    StringRef name, size_t argumentCount,
    function_ref<void(Builder &, ValueRange, ArrayRef<exec::DispatchOp>)>
        build) {
  // LLVM's time to allocate registers is quadratic in a block's length.
  constexpr size_t kPartLength = 128;
  SmallVector<Type> types(argumentCount, ptr);
  auto dispatches = llvm::to_vector(program.getOps<exec::DispatchOp>());
  SmallVector<LLVM::LLVMFuncOp> parts;
  for (size_t first = 0; first < dispatches.size(); first += kPartLength)
    parts.push_back(define(
        ("dispatches." + Twine(first)).str(), none, types,
        [&](Builder &b, ValueRange arguments) {
          b.loadSizes(program.getSizes(), arguments[1]);
          build(b, arguments,
                ArrayRef(dispatches).drop_front(first).take_front(kPartLength));
          return Value();
        }));
  define(name, none, types, [&](Builder &b, ValueRange arguments) {
    for (LLVM::LLVMFuncOp part : parts)
      LLVM::CallOp::create(b, part, arguments);
    return Value();
  });
}

/// In floating point, which cannot overflow whatever sizes the caller passes.
void HostEmitter::emitElementBound() {
  Type f64 = outer.getF64Type();
  auto build = [&](emitter::Builder &b, ValueRange arguments) {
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

/// The one entry point whose signature depends on the model. It passes its
/// arguments on as two arrays.
void HostEmitter::emitTypedEntry(bool takesStream) {
  auto runArray = LLVM::LLVMFuncOp::create(
      outer, program.getLoc(), "vitattn_api_run_array",
      LLVM::LLVMFunctionType::get(i32,
                                  SmallVector<Type>(3 + takesStream, ptr)));
  size_t tensorCount = program.getBody()->getNumArguments();
  size_t sizeCount = program.getSizes().size();
  SmallVector<Type> types(1 + tensorCount, ptr);
  types.append(sizeCount, i64);
  types.append(takesStream, ptr);

  auto build = [&](emitter::Builder &b, ValueRange arguments) {
    SmallVector<Value> passed{
        arguments[0], toArray(b, ptr, arguments.slice(1, tensorCount)),
        toArray(b, i64, arguments.slice(1 + tensorCount, sizeCount))};
    passed.append(takesStream, arguments.back());
    return LLVM::CallOp::create(b, runArray, passed).getResult();
  };
  define("vitattn_api_run", i32, types, build);
}

void HostEmitter::finish(bool takesStream) {
  defineCount("vitattn_model_tensor_count",
              program.getBody()->getNumArguments());
  defineCount("vitattn_model_size_count", llvm::size(program.getSizes()));
  if (ElementsAttr weights = program.getWeightsAttr())
    defineConstant(
        kWeightsSymbol,
        LLVM::LLVMArrayType::get(outer.getI8Type(), weights.getNumElements()),
        weights);
  emitElementBound();
  emitTypedEntry(takesStream);

  for (Operation *kernel : llvm::to_vector(getKernels()))
    kernel->erase();
  program.erase();
}
