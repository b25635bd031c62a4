//===- CPUToLLVM.cpp - A CPU's code to the LLVM dialect -------------------===//

#include "vitattn/Conversion/Emitter/LoopsToLLVM.h"
#include "vitattn/Conversion/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_CPUTOLLVMPASS
#include "vitattn/Conversion/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

namespace {
struct CPUToLLVMPass : vitattn::impl::CPUToLLVMPassBase<CPUToLLVMPass> {
  void runOnOperation() override {
    if (failed(emitter::lowerLoopsToLLVM(getOperation())))
      signalPassFailure();
  }
};
} // namespace
