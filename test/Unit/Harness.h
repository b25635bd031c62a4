//===- Harness.h - Builds, runs and judges small models ---------*- C++ -*-===//

#ifndef VITATTN_TEST_UNIT_HARNESS_H
#define VITATTN_TEST_UNIT_HARNESS_H

#include "vitattn/Dialect/VitAttn/IR/GraphBuilder.h"
#include "vitattn/Driver/Executable.h"
#include "vitattn/Reference/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "gtest/gtest.h"

#include <random>

namespace mlir::vitattn::test {

using reference::Tensor;
using Tensors = SmallVector<Tensor, 2>;

inline constexpr double kTolerance = 1e-5;

/// Returns a tensor that repeats `values` until it is full.
Tensor makeTensor(ArrayRef<int64_t> shape, ArrayRef<double> values);

testing::AssertionResult isClose(const Tensor &actual, const Tensor &expected,
                                 double tolerance = kTolerance);
/// Also checks that rows sum to 1 and that zeros are exact.
testing::AssertionResult areWeights(const Tensor &actual,
                                    const Tensor &expected,
                                    double tolerance = kTolerance);

/// Seeded choices that are the same with every standard library.
class Random {
public:
  explicit Random(uint32_t seed) : generator(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + int64_t(generator() % (high - low + 1));
  }
  bool oneIn(int64_t count) { return between(1, count) == count; }
  bool flip() { return oneIn(2); }
  /// A uniform value with mean 0 and standard deviation 1.
  double real() { return (double(generator()) / 0x1p32 - 0.5) * std::sqrt(12); }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, llvm::size(choices) - 1)];
  }
  SmallVector<int64_t> permutation(int64_t count);
  /// Uniform values with the given standard deviation.
  Tensor tensor(ArrayRef<int64_t> shape, double deviation = 1);

private:
  std::mt19937 generator;
};

/// A way to compile a model.
struct Mode {
  Mode(StringRef cpu, StringRef scheduleFor, bool optimize, StringRef gpu = "",
       StringRef precision = "f32")
      : cpu(cpu), scheduleFor(scheduleFor), optimize(optimize), gpu(gpu),
        precision(precision) {}

  std::string cpu, scheduleFor;
  bool optimize;
  /// A GPU's kernels run on the emulator.
  std::string gpu, precision;
  SmallVector<int64_t> matmulTile, attentionTile;
  /// For the second run on a CPU; the first is serial.
  int threads = 3;

  double getTolerance() const;
};

/// This machine's kernels, AVX-512's tiles and plain x86-64, fused and not.
ArrayRef<Mode> getCPUModes();
/// Those, and both GPUs in f32.
ArrayRef<Mode> getModes();
/// This machine's kernels and Zen 4's, at a precision.
SmallVector<Mode, 2> getModesAt(StringRef precision);
/// Both GPUs, in each precision, the first two in f32.
ArrayRef<Mode> getGPUModes();

/// A graph, together with the inputs and sizes of one call.
struct Example {
  Example clone() const { return {module.get().clone(), inputs, sizes}; }
  func::FuncOp getFunction() const {
    return *module.get().getOps<func::FuncOp>().begin();
  }

  /// Runs the compiled model, on 1 and on several threads, with every tensor
  /// and the workspace against a guard page at one end and then at the other,
  /// and with NaN in all memory that it should only write. All runs must agree
  /// exactly. For a GPU, runs it once on the emulator, which has checks of its
  /// own.
  Tensors run(const Mode &mode) const;

  /// Returns a copy after a textual pass pipeline, which must succeed.
  OwningOpRef<ModuleOp> transform(StringRef pipeline) const;
  /// Returns how many ops of a kind are left after a pipeline.
  int64_t countOptimized(StringRef opName,
                         StringRef pipeline = "vitattn-optimize") const;
  Tensors interpret(ModuleOp transformed) const;
  /// Returns the values of a graph's run-time sizes, in its signature's order.
  SmallVector<int64_t> getSizes(ModuleOp of) const;

  OwningOpRef<ModuleOp> module;
  Tensors inputs;
  llvm::StringMap<int64_t> sizes;
};

/// An example under construction.
class Model : public GraphBuilder, public Example {
public:
  Model();
  using Example::clone;

  /// Returns a run-time size that will be `value`.
  Extent size(StringRef name, int64_t value);
  SmallVector<int64_t> evaluate(ArrayRef<Extent> shape) const;

  Value input(const Tensor &tensor);
  Value input(const Tensor &tensor, ArrayRef<Extent> shape, Type element = {});
  Value weight(const Tensor &tensor);
  Value add(Value lhs, Value rhs) { return map<arith::AddFOp>(lhs, rhs); }
  /// Returns `isnan(x) ? 0 : x`.
  Value guard(Value tensor);

  /// Ends the model.
  void setResults(ValueRange results);
  /// Ends the model, and returns what the float64 interpreter makes of it.
  Tensors finish(ValueRange results);
  /// Ends it, runs each of `modes`, and expects the interpreter's results.
  void check(ValueRange results, ArrayRef<Mode> modes = getModes());
};

} // namespace mlir::vitattn::test

#endif // VITATTN_TEST_UNIT_HARNESS_H
