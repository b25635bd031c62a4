//===- Variants.h - Several CPUs' kernels in one module ---------*- C++ -*-===//
//
// A variant is the whole model, compiled for one CPU. The runtime takes the
// first that it can run; see lib/Runtime/CPURuntime.cpp for its side.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_TARGET_VARIANTS_H
#define VITATTN_LIB_TARGET_VARIANTS_H

#include "llvm/IR/Module.h"

namespace mlir::vitattn {

struct Variant {
  std::unique_ptr<llvm::Module> module;
  uint64_t featureMask = 0;
  /// Where its weights start among those of all variants.
  uint64_t weightOffset = 0;
};

/// Links the variants into one module, which describes each to the runtime.
std::unique_ptr<llvm::Module>
linkVariants(llvm::MutableArrayRef<Variant> variants);

} // namespace mlir::vitattn

#endif // VITATTN_LIB_TARGET_VARIANTS_H
