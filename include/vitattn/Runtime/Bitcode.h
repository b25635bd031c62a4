//===- Bitcode.h - The runtime, ready to link into a model ------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_BITCODE_H
#define VITATTN_RUNTIME_BITCODE_H

#include <string_view>

namespace mlir::vitattn::runtime {

/// Returns the LLVM bitcode of the C interface and the thread pool.
std::string_view getBitcode();

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_BITCODE_H
