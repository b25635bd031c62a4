//===- MicroKernel.h - The product of one tile ------------------*- C++ -*-===//
//
// Linears, scores and attention outputs are all sums of this one product. It
// takes operands in memory and returns vectors, so a family is free in how it
// loops and where it keeps its sums: in vector registers, or in a matrix unit.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNELS_MICROKERNEL_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNELS_MICROKERNEL_H

#include "Matrix.h"

#include "vitattn/Dialect/Exec/IR/Exec.h"
#include "vitattn/Target/CPU.h"

#include <memory>

namespace mlir::vitattn::cpu {

/// A tile of f32 values: a strip of rows for each vector of columns.
using Tile = SmallVector<Vectors, 4>;

/// `lhs[rows, depth] * panel[depth, :]`. The matrices hold words of the format,
/// which `depth` counts.
struct TileProduct {
  /// It may have any strides, but its columns must not be split.
  const Matrix &lhs;
  Span rows;
  Interval depth;
  const Matrix &panel;
  /// How many of the panel's vectors take part.
  int64_t vectorCount;
  /// The sums start from a word for each vector of columns plus one for each
  /// row. Either list may be empty.
  // NOLINTNEXTLINE(readability-redundant-member-init): callers may omit them.
  ArrayRef<Vec> columnStarts = {}, rowStarts = {};
  /// Emits other work into the loop, for each index of the depth.
  function_ref<void(Int)> alongside = nullptr;
  /// Of two factors in bytes, one is unsigned. By default that is `lhs`.
  bool isPanelUnsigned = false;
};

/// A family of instructions that multiply tiles in one format.
class MicroKernel {
public:
  /// Returns the best family that `cpu` has for vectors of `lanes`.
  static std::unique_ptr<MicroKernel> choose(exec::FormatAttr format,
                                             const CPU &cpu, int64_t lanes);
  virtual ~MicroKernel() = default;

  /// Returns the sums, which still lack the format's scales.
  virtual Tile multiply(Builder &b, const TileProduct &product) const = 0;

  /// In a paired format of 16 bits, returns the starts that cancel the products
  /// within each column of a panel.
  virtual Vectors findPairStarts(Builder &b, const Matrix &panel, Int words,
                                 int64_t vectorCount) const = 0;
};

/// A family returns null if it cannot multiply `format` on `cpu`.
using MicroKernelFamily = std::unique_ptr<MicroKernel>(exec::FormatAttr format,
                                                       const CPU &cpu,
                                                       int64_t lanes);
MicroKernelFamily createFMAKernel, createX86DotKernel, createPortableKernel;

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_MICROKERNELS_MICROKERNEL_H
