//===- ExecToGPU.cpp - A program as kernels and their launches ------------===//
//
// Emits a `gpu.module` with a function for each kernel, and around it the
// model's side of lib/Runtime/CUDAContext.h.
//
//===----------------------------------------------------------------------===//

#include "ThreadBlock.h"

#include "vitattn/Conversion/Emitter/HostEmitter.h"
#include "vitattn/Conversion/Passes.h"
#include "vitattn/Runtime/CUDADriver.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_EXECTOGPUPASS
#include "vitattn/Conversion/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

namespace {
class ProgramEmitter : HostEmitter {
public:
  ProgramEmitter(exec::ProgramOp program, const GPU &target)
      : HostEmitter(program), target(target) {}
  LogicalResult emit();

private:
  LogicalResult emitKernels();
  void emitConstants();
  void emitSizes();
  void emitLaunches();
  Value encode(emitter::Builder &b, const TensorMap &map, Value buffer,
               Value launcher);

  const GPU &target;
  llvm::MapVector<StringRef, Launch> launches;
  LLVM::LLVMFuncOp encodeTensorMap;
};
} // namespace

static LogicalResult verifyTiled(Operation *kernel) {
  if (isa<exec::MatmulOp, exec::AttentionOp, exec::LayerOp>(kernel) &&
      !kernel->hasAttr("tiling"))
    return kernel->emitOpError("has no tiling; run --vitattn-tile first");
  if (auto matmul = dyn_cast<exec::MatmulOp>(kernel);
      matmul && matmul.getPacked())
    return kernel->emitOpError("has weights that are packed for a CPU; run "
                               "--vitattn-store-factors first");
  return success();
}

/// The addresses and sizes come first, and then the tensor maps.
static int64_t getParameterBytes(size_t words, const Launch &launch) {
  return int64_t(
      llvm::alignTo(words * sizeof(int64_t), alignof(cuda::TensorMap)) +
      launch.tensorMaps.size() * sizeof(cuda::TensorMap));
}

LogicalResult ProgramEmitter::emitKernels() {
  auto module = gpu::GPUModuleOp::create(outer, program.getLoc(), "kernels");
  for (exec::KernelOpInterface kernel : getKernels()) {
    if (failed(verifyTiled(kernel)))
      return failure();
    if (isa<exec::ReduceOp>(kernel) && !kernel->getRegion(0).empty())
      return kernel.emitOpError(
          "has a body, which a GPU does not take; use an exec.map before it");
    ThreadBlock b(module, target, kernel, program.getSizes());
    TypeSwitch<Operation *>(kernel)
        .Case<exec::AttentionOp, exec::LayerNormOp, exec::LayerOp, exec::MapOp,
              exec::MatmulOp, exec::QuantizeOp, exec::ReduceOp,
              exec::SoftmaxOp>([&](auto op) { emitKernel(b, op); });
    Launch launch = b.finish();
    if (launch.sharedBytes > target.sharedBytes)
      return kernel.emitOpError()
             << "needs " << launch.sharedBytes
             << " bytes of shared memory, but " << target.name << " has "
             << target.sharedBytes << "; use a smaller tiling";
    if (getParameterBytes(
            kernel.getLayouts().size() + program.getSizes().size(), launch) >
        cuda::kMaxParameterBytes)
      return emitError(kernel.getLoc())
             << "an op has " << kernel.getLayouts().size()
             << " operands and results, more than a GPU's kernel takes; split "
                "it into several";
    launches[SymbolTable::getSymbolName(kernel)] = std::move(launch);
  }
  return success();
}

void ProgramEmitter::emitConstants() {
  defineCount("vitattn_model_input_count", llvm::size(program.getInputs()));
  defineCount("vitattn_model_lowest_capability", target.capability);
  defineCount("vitattn_model_highest_capability",
              target.isHopper ? target.capability : INT64_MAX);

  std::string names;
  SmallVector<int64_t> sharedBytes;
  for (const auto &[name, launch] : launches) {
    names += name.str() + '\0';
    sharedBytes.push_back(launch.sharedBytes);
  }
  defineCount("vitattn_model_kernel_count", llvm::size(sharedBytes));
  defineConstant("vitattn_model_kernel_names",
                 LLVM::LLVMArrayType::get(outer.getI8Type(), names.size()),
                 outer.getStringAttr(names));
  defineConstant("vitattn_model_shared_bytes",
                 LLVM::LLVMArrayType::get(i64, sharedBytes.size()),
                 outer.getI64TensorAttr(sharedBytes));
}

void ProgramEmitter::emitSizes() {
  define(
      "vitattn_model_buffer_bytes", i64, {ptr},
      [&](emitter::Builder &b, ValueRange arguments) {
        b.loadSizes(program.getSizes(), arguments[0]);
        return b.evaluate(program.getWorkspaceAttr().getValue()).materialize(b);
      });
  define("vitattn_model_tensor_bytes", i64, {ptr, i64},
         [&](emitter::Builder &b, ValueRange arguments) {
           b.loadSizes(program.getSizes(), arguments[0]);
           SmallVector<Value> bytes;
           for (ArrayAttr tensors : {program.getInputs(), program.getOutputs()})
             for (auto size : tensors.getAsRange<SizeAttr>())
               bytes.push_back(b.evaluate(size.getValue()).materialize(b));
           return (b.getPointer(toArray(b, i64, bytes), i64) +
                   Int(b, arguments[1]))
               .load();
         });
}

/// Returns the address of the encoded map, on the stack.
Value ProgramEmitter::encode(emitter::Builder &b, const TensorMap &map,
                             Value buffer, Value launcher) {
  SmallVector<Value> sizes, strides;
  for (const Step &step : map.dimensions) {
    sizes.push_back(b.evaluate(step.size).materialize(b));
    strides.push_back(
        b.evaluate(step.stride * map.elementBytes).materialize(b));
  }
  Pointer encoded = b.allocate(b.getI8Type(), sizeof(cuda::TensorMap));
  encoded.address.getDefiningOp<LLVM::AllocaOp>().setAlignment(
      alignof(cuda::TensorMap));
  Pointer start = b.getPointer(buffer, b.getI8Type()) +
                  b.evaluate(map.offset) * map.elementBytes;
  LLVM::CallOp::create(
      b, encodeTensorMap,
      ValueRange{launcher, encoded.address, start.address,
                 Int(llvm::size(sizes)).materialize(b), toArray(b, i64, sizes),
                 toArray(b, i64, strides), Int(map.boxColumns).materialize(b),
                 Int(map.boxRows).materialize(b)});
  return encoded.address;
}

void ProgramEmitter::emitLaunches() {
  auto declare = [&](StringRef name, ArrayRef<Type> arguments) {
    return LLVM::LLVMFuncOp::create(
        outer, program.getLoc(), name,
        LLVM::LLVMFunctionType::get(none, arguments));
  };
  encodeTensorMap = declare("vitattn_encode_tensor_map",
                            {ptr, ptr, ptr, i64, ptr, ptr, i64, i64});
  LLVM::LLVMFuncOp launchKernel =
      declare("vitattn_launch", {ptr, i64, i64, i64, ptr});

  // A function for each kernel, which takes its buffers, the sizes and the
  // launcher. Their stack is then the largest kernel's, whatever the depth.
  llvm::StringMap<LLVM::LLVMFuncOp> functions;
  for (auto [number, entry] : llvm::enumerate(launches)) {
    const auto &[name, launch] = entry;
    size_t count =
        symbols.lookup<exec::KernelOpInterface>(name).getLayouts().size();
    auto build = [&](emitter::Builder &b, ValueRange arguments) {
      Value sizes = arguments[count], launcher = arguments[count + 1];
      b.loadSizes(program.getSizes(), sizes);
      SmallVector<Value> parameters;
      for (Value buffer : arguments.take_front(count))
        parameters.push_back(toArray(b, ptr, buffer));
      for (int64_t index : llvm::seq(llvm::size(program.getSizes())))
        parameters.push_back((b.getPointer(sizes, i64) + index).address);
      for (const TensorMap &map : launch.tensorMaps)
        parameters.push_back(encode(b, map, arguments[map.operand], launcher));
      Int blocks = 1;
      for (const GridAxis &axis : launch.axes)
        blocks = blocks * divideCeil(b.evaluate(axis.size), axis.tile);
      LLVM::CallOp::create(
          b, launchKernel,
          ValueRange{launcher, Int(int64_t(number)).materialize(b),
                     blocks.materialize(b),
                     Int(launch.warps * GPU::kWarpSize).materialize(b),
                     toArray(b, ptr, parameters)});
      return Value();
    };
    functions[name] = define(("launch." + name).str(), none,
                             SmallVector<Type>(count + 2, ptr), build);
  }

  auto build = [&](emitter::Builder &b, ValueRange arguments,
                   ArrayRef<exec::DispatchOp> dispatches) {
    Value sizes = arguments[1], launcher = arguments[4];
    for (auto dispatch : dispatches) {
      auto passed =
          llvm::map_to_vector(dispatch.getBuffers(), [&](Value buffer) {
            return getAddress(b, buffer, arguments);
          });
      passed.append({sizes, launcher});
      LLVM::CallOp::create(b, functions[dispatch.getKernel()], passed);
    }
  };
  defineDispatches("vitattn_model_launch", 5, build);
}

LogicalResult ProgramEmitter::emit() {
  if (failed(emitKernels()))
    return failure();
  emitConstants();
  emitSizes();
  emitLaunches();
  finish(/*takesStream=*/true);
  return success();
}

namespace {
struct ExecToGPUPass : vitattn::impl::ExecToGPUPassBase<ExecToGPUPass> {
  void runOnOperation() override {
    exec::ProgramOp program =
        exec::getProgram(getOperation()).value_or(nullptr);
    if (!program || failed(verifyPlanned(program)))
      return signalPassFailure();
    FailureOr<GPU> target = exec::getTargetGPU(getOperation());
    if (failed(target) || failed(ProgramEmitter(program, *target).emit()))
      signalPassFailure();
  }
};
} // namespace
