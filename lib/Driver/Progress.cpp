//===- Progress.cpp - What the compiler is doing --------------------------===//

#include "vitattn/Driver/Progress.h"

#include "llvm/Support/raw_ostream.h"

#include <atomic>

using namespace mlir;
using namespace mlir::vitattn;

/// The width of the line, of which a process has only one.
static std::atomic<size_t> columns;

void Progress::show(StringRef step) {
  if (!llvm::errs().is_displayed())
    return;
  erase();
  std::string line = "vitattn: " + step.str() + "...";
  columns = line.size();
  llvm::errs() << line;
}

void Progress::erase() {
  // Spaces work on every terminal, unlike escape codes.
  if (size_t width = columns.exchange(0))
    (llvm::errs() << '\r').indent(width) << '\r';
}
