//===- Progress.h - What the compiler is doing ------------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_PROGRESS_H
#define VITATTN_DRIVER_PROGRESS_H

#include "mlir/Support/LLVM.h"

namespace mlir::vitattn {

/// While it lives, names the current step on one line of standard error, if
/// that is a terminal. It leaves nothing behind.
class Progress {
public:
  explicit Progress(StringRef step) { show(step); }
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() { erase(); }

  void show(StringRef step);
  /// Frees the line for a message.
  static void erase();
};

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_PROGRESS_H
