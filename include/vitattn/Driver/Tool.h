//===- Tool.h - How every tool starts ---------------------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_TOOL_H
#define VITATTN_DRIVER_TOOL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlir::vitattn {

/// Sets up `--version`, and makes it an ordinary error to run out of memory,
/// stack or disk. Call it after `InitLLVM`.
void initializeTool();

/// While this lives, a bad access on its thread ends a tool with `message` as
/// an ordinary error. It is for code that trusts its input too much.
class CrashBlame {
public:
  explicit CrashBlame(std::string message);
  CrashBlame(const CrashBlame &) = delete;
  ~CrashBlame();

private:
  std::string message;
};

/// Leaves the flags registered so far out of `--help`, but for `shown` and the
/// passes.
void hideFlagsExcept(ArrayRef<StringRef> shown);

/// Exits on an error, `--help` or `--version`. `findConflict` says which flags
/// do not go together, or returns nothing.
void parseFlags(int argc, char **argv, StringRef overview,
                function_ref<std::string()> findConflict = nullptr);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_TOOL_H
