//===- Architecture.h - The families of CPUs --------------------*- C++ -*-===//

#ifndef VITATTN_TARGET_ARCHITECTURE_H
#define VITATTN_TARGET_ARCHITECTURE_H

#include "vitattn/Runtime/Bitcode.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::vitattn {

/// A family of CPUs that one object can serve, on Linux with the GNU C library.
/// Each has one instance, so compare them by address.
struct Architecture {
  static const Architecture x86, aarch64;

  /// Takes any spelling of a triple, or nothing for the host's. Returns null if
  /// it is not supported.
  static const Architecture *find(llvm::StringRef triple);

  /// Returns true if vitattn itself runs on this architecture.
  bool isHost() const { return this == &x86; }

  llvm::StringRef name, triple;
  /// The CPU that every other extends, and the one that `--cpu` defaults to.
  llvm::StringRef baselineCPU, defaultCPU;
  /// The program that links a shared library.
  llvm::StringRef linker;
  /// Its part of CPUFeatures.def.
  llvm::ArrayRef<llvm::StringLiteral> features;
  runtime::Bitcode (*getRuntime)();
};

} // namespace mlir::vitattn

#endif // VITATTN_TARGET_ARCHITECTURE_H
