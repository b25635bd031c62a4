//===- Tool.h - How every tool starts ---------------------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_TOOL_H
#define VITATTN_DRIVER_TOOL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlir::vitattn {

/// Sets up `--version`, and makes it an ordinary error to run out of memory,
/// stack or disk. Call it after `InitLLVM`.
void initializeTool();

/// Leaves the flags registered so far out of `--help`, but for `shown` and the
/// passes.
void hideFlagsExcept(ArrayRef<StringRef> shown);

/// Exits on an error, `--help` or `--version`. `findConflict` says which flags
/// do not go together, or returns nothing.
void parseFlags(int argc, char **argv, StringRef overview,
                function_ref<StringRef()> findConflict = nullptr);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_TOOL_H
