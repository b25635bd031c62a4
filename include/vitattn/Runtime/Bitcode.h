//===- Bitcode.h - The runtime, ready to link into a model ------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_BITCODE_H
#define VITATTN_RUNTIME_BITCODE_H

#include <string_view>

namespace mlir::vitattn::runtime {

/// The C interface for each `--target`, as LLVM bitcode for one architecture.
/// Both are empty if vitattn was built without that architecture's headers.
struct Bitcode {
  std::string_view cpu, cuda;
};

Bitcode getX86Bitcode();
Bitcode getAArch64Bitcode();

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_BITCODE_H
