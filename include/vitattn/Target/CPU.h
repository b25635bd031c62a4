//===- CPU.h - What the compiler knows about a CPU --------------*- C++ -*-===//

#ifndef VITATTN_TARGET_CPU_H
#define VITATTN_TARGET_CPU_H

#include "vitattn/Target/Architecture.h"

#include "mlir/IR/Location.h"
#include "mlir/Support/LLVM.h"

#include <string>

namespace mlir::vitattn {

/// The facts about a CPU from which schedules and machine code follow.
struct CPU {
  /// Describes `name`, which is "native" or a name that LLVM knows, or reports
  /// at `loc` that there is no such CPU.
  static FailureOr<CPU> get(const Architecture &architecture, StringRef name,
                            Location loc);
  /// The same for the one string that passes take. It starts with any foreign
  /// architecture, as "aarch64:neoverse-n1" does.
  static FailureOr<CPU> get(StringRef name, Location loc);

  /// Returns true if kernels may use one of the features in CPUFeatures.def.
  bool has(StringRef feature) const;
  /// Returns true if it has instructions that convert between f16 and f32.
  bool convertsHalves() const;

  /// Returns the columns of the register tile for a product that has `columns`
  /// of them.
  int64_t getTileColumns(int64_t columns) const;
  /// Returns the most rows that fit in registers beside `tileColumns`.
  int64_t getTileRows(int64_t tileColumns, bool isPaired = false) const;

  const Architecture *architecture = nullptr;
  /// The string that names this CPU to passes.
  std::string option;
  /// LLVM's name for the CPU.
  std::string name;
  /// The usable instruction sets, as LLVM's feature string and as bits in the
  /// order of CPUFeatures.def.
  std::string features;
  uint64_t featureMask = 0;

  /// The f32 values in a vector register, and the number of such registers.
  int64_t lanes = 4;
  int64_t registers = 16;
  /// One core's data caches.
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;
};

} // namespace mlir::vitattn

#endif // VITATTN_TARGET_CPU_H
