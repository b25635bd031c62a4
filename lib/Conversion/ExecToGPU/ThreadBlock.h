//===- ThreadBlock.h - The builder of one GPU kernel ------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOGPU_THREADBLOCK_H
#define VITATTN_LIB_CONVERSION_EXECTOGPU_THREADBLOCK_H

#include "vitattn/Conversion/Emitter/Builder.h"
#include "vitattn/Dialect/Exec/IR/Exec.h"
#include "vitattn/Target/GPU.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::vitattn::device {

using namespace emitter;

/// A few of one thread's values.
using Scalars = SmallVector<Vec, 8>;

/// The widest load, store or asynchronous copy. Every buffer is aligned to it.
inline constexpr int64_t kVectorBytes = 16;

/// One of a dispatch's buffers.
struct Operand {
  int64_t index;
  /// The elements' type in registers and in memory.
  Type value, storage;
  /// Whether it holds a product's factors, as opposed to a cast of the graph's.
  bool isFormat;
};

/// What the host must encode for the tensor memory accelerator.
struct TensorMap {
  int64_t operand, elementBytes;
  ExtentSum offset;
  /// Innermost first: the columns, the rows, and then the batch's steps.
  SmallVector<Step, 5> dimensions;
  /// What one instruction copies. Its rows are swizzled over their width.
  int64_t boxColumns, boxRows;

  bool operator==(const TensorMap &) const = default;
};

/// A dimension that the grid covers with one block for each `tile` indices.
struct GridAxis {
  Extent size;
  int64_t tile = 1;
};

/// How to launch a kernel. Its parameters are the dispatch's buffers, the
/// run-time sizes, and the tensor maps.
struct Launch {
  /// The grid has one dimension, since only that one may pass 65,535.
  SmallVector<GridAxis, 3> axes;
  int64_t warps = 1, sharedBytes = 0;
  SmallVector<TensorMap, 0> tensorMaps;
};

/// Emits the code that each thread of a kernel runs.
class ThreadBlock : public emitter::Builder {
public:
  /// Adds a kernel to the end of `module`.
  ThreadBlock(gpu::GPUModuleOp module, const GPU &target,
              exec::KernelOpInterface kernel, ArrayAttr sizeNames);

  /// Fixes the grid, and returns this block's span of each axis. Neighbouring
  /// blocks differ in the last.
  SmallVector<Span, 3> start(int64_t warps, ArrayRef<GridAxis> axes);
  /// Keeps the assembler from spilling in order to fit more blocks.
  void useAllRegisters();
  /// Ends the kernel.
  Launch finish();

  /// Returns tile number `index` of a dimension.
  Span getTile(const Extent &size, int64_t tile, Int index);
  /// Returns the whole of a constant dimension, padded for tensor cores.
  static Span getWhole(const Extent &size) {
    return {0, size.getFactor(), GPU::pad(size.getFactor())};
  }

  ArrayRef<Operand> getOperands() const { return operands; }
  Value getAddress(const Operand &operand) {
    return getEntry()->getArgument(operand.index);
  }
  /// Returns the address of a parameter that holds `map`.
  Value getTensorMap(const TensorMap &map);

  /// Reserves bytes of shared memory.
  Pointer allocateShared(int64_t bytes, int64_t alignment);
  /// Returns shared memory that only this warp uses, for one strip of results.
  Pointer getStaging();

  int64_t getWarps() const { return launch.warps; }
  int64_t getThreads() const { return launch.warps * GPU::kWarpSize; }
  Int getThread() const { return thread; }
  Int getWarp() const { return thread / GPU::kWarpSize; }
  Int getLane() const { return thread % GPU::kWarpSize; }

  /// Orders the memory accesses of the block's threads, or of a warp's.
  void synchronize();
  void synchronizeWarp();
  /// Orders this thread's accesses to shared memory before TMA's and `wgmma`'s.
  void fenceAsyncProxy();
  /// Combines `value` over each aligned group of `lanes`, in all of them.
  Vec reduceLanes(Vec value, int64_t lanes,
                  function_ref<Vec(Vec, Vec)> combine);

  /// Keeps LLVM from putting off a sum until its use, which would hold all its
  /// terms in registers until then.
  Vec pin(Vec sum) {
    return {this, assemble(getF32Type(), "", "=f,0", sum.value)};
  }
  /// Emits inline PTX, which stays in order with other side effects.
  Value assemble(Type result, StringRef text, StringRef constraints,
                 ValueRange inputs);

  Value toI32(Int value);
  /// Rounds floats to `element` if they are wider, and makes a vector of them.
  Value pack(ArrayRef<Vec> values, Type element);

  const GPU &target;

private:
  ThreadBlock(gpu::GPUFuncOp function, const GPU &target);

  gpu::GPUFuncOp function;
  SmallVector<Operand> operands;
  Launch launch;
  Int thread;
  Pointer arena;
  std::optional<int64_t> stagingOffset;
};

/// Returns what to round in order to get a factor of type `element`.
Vec prepareFactor(Vec x, Type element);
/// Returns the larger, ignoring NaN.
Vec maxNumber(Vec lhs, Vec rhs);
/// Returns 2^x, within 2 units in the last place, and 0 below 2^-126.
Vec exp2(Vec x);

void emitKernel(ThreadBlock &b, exec::AttentionOp op);
void emitKernel(ThreadBlock &b, exec::LayerNormOp op);
void emitKernel(ThreadBlock &b, exec::LayerOp op);
void emitKernel(ThreadBlock &b, exec::MapOp op);
void emitKernel(ThreadBlock &b, exec::MatmulOp op);
void emitKernel(ThreadBlock &b, exec::QuantizeOp op);
void emitKernel(ThreadBlock &b, exec::ReduceOp op);
void emitKernel(ThreadBlock &b, exec::SoftmaxOp op);

} // namespace mlir::vitattn::device

#endif // VITATTN_LIB_CONVERSION_EXECTOGPU_THREADBLOCK_H
