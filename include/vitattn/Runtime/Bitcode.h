//===- Bitcode.h - The runtime, ready to link into a model ------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_BITCODE_H
#define VITATTN_RUNTIME_BITCODE_H

#include <string_view>

namespace mlir::vitattn::runtime {

/// Returns the LLVM bitcode of a target's C interface.
std::string_view getCPUBitcode();
std::string_view getCUDABitcode();

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_BITCODE_H
