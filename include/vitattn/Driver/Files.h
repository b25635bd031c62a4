//===- Files.h - Reading sources and writing results ------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_FILES_H
#define VITATTN_DRIVER_FILES_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::vitattn {

/// Returns the location that stands for a whole file.
Location getFileLocation(MLIRContext *context, StringRef path);

/// Returns the node of an imported model that `loc` names, or else its line.
std::string describeLocation(Location loc);

/// Prints a diagnostic to standard error as compilers do, with the source line
/// unless that is a wall of weights.
void printDiagnostic(Diagnostic &diagnostic);

/// Returns the contents of a file, or of standard input for "-", without any
/// byte order mark. Returns null after reporting an error.
std::unique_ptr<llvm::MemoryBuffer> readFile(MLIRContext *context,
                                             StringRef path);

/// Files that replace their targets together, once all have been written. Until
/// then they have temporary names, and are removed on failure.
class OutputFiles {
public:
  /// No output may replace `source`, the file that they are made from.
  explicit OutputFiles(MLIRContext *context, StringRef source = "-")
      : context(context), source(source) {}
  OutputFiles(const OutputFiles &) = delete;
  OutputFiles &operator=(const OutputFiles &) = delete;
  ~OutputFiles();

  /// Writes the future contents of `path`, and returns their temporary name.
  FailureOr<std::string>
  add(const Twine &path, function_ref<void(llvm::raw_pwrite_stream &)> write);
  /// The first file is replaced last, so that a build system which finds it new
  /// finds the others new too.
  LogicalResult commit();

private:
  LogicalResult report(StringRef path, std::error_code error);

  MLIRContext *context;
  std::string source;
  /// Each target and its temporary name.
  SmallVector<std::pair<std::string, std::string>> pending;
};

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_FILES_H
