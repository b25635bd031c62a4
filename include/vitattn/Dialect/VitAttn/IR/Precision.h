//===- Precision.h - The values of --precision ------------------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_IR_PRECISION_H
#define VITATTN_DIALECT_VITATTN_IR_PRECISION_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::vitattn {

/// An error that the user allows. Each target then picks its formats.
struct Precision {
  /// Returns null for a name that is not in the table.
  static const Precision *find(llvm::StringRef name);
  /// Returns the names as "a, b or c".
  static std::string list(bool withIntegers = true);

  bool isInteger() const { return name.starts_with('i'); }

  llvm::StringLiteral name;
  /// The relative L2 error within which a layer is right.
  double errorBound;
};

/// The tools, the tests and the benchmark all take their tolerances from here.
inline constexpr Precision kPrecisions[] = {{"f32", 1e-5}, {"i16", 1e-3},
                                            {"f16", 2e-3}, {"bf16", 1.5e-2},
                                            {"i8", 5e-2},  {"i7", 1e-1}};

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_PRECISION_H
