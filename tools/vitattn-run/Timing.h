//===- Timing.h - Benchmarks and profiles -----------------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_VITATTN_RUN_TIMING_H
#define VITATTN_TOOLS_VITATTN_RUN_TIMING_H

#include "vitattn/Driver/Executable.h"

namespace mlir::vitattn {

/// Prints how long `call`, which does `flops` operations, takes.
void printBenchmark(function_ref<void()> call, int64_t flops);

/// Prints each precision's time and its error against f32, on one call's
/// inputs.
LogicalResult comparePrecisions(ModuleOp graph, CompileOptions options,
                                ArrayRef<reference::Tensor> inputs,
                                ArrayRef<int64_t> sizes, int threads);

/// Prints the time and the rate of each kernel. Returns a status of the C
/// interface.
int printProfile(const Executable &model, const Arguments &arguments,
                 ArrayRef<int64_t> sizes, int threads);

} // namespace mlir::vitattn

#endif // VITATTN_TOOLS_VITATTN_RUN_TIMING_H
