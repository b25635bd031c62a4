//===- Quantization.h - From f32 to words of a format -----------*- C++ -*-===//
//
// Words lie in memory beside scales, so both are addressed and moved as f32.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZATION_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZATION_H

#include "Matrix.h"

#include "vitattn/Conversion/ExecToCPU/Formats/Layouts.h"

namespace mlir::vitattn::cpu {

/// Adding this rounds to an integer, and leaves it in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

/// How the values of a block become integers, in each lane.
struct Scaling {
  /// From the largest magnitude, and a bound on the L2 norm, which may be
  /// infinite.
  static Scaling get(FormatAttr format, Vec largest, Vec norm);

  /// A value times `factor` is an entry, and an entry times `scale` the value.
  Vec factor, scale;
  // NOLINTNEXTLINE(readability-redundant-member-init): callers may omit it.
  Vec norm = {};
};

/// Calls its argument on a block's vectors, a few at a time, with the number of
/// their group, whose lanes have the same scales.
using Sweep = function_ref<void(function_ref<void(ArrayRef<Vec>, size_t)>)>;

/// Finds the scalings of `count` groups, each of which is one block if it
/// `sharesLanes`, and otherwise has a block in each lane.
SmallVector<Scaling, 4> findScalings(emitter::Builder &b, FormatAttr format,
                                     int64_t count, Sweep sweep,
                                     bool sharesLanes);

/// What `quantizeColumns` finds for each vector. bf16 has no scales.
struct ColumnFactors {
  /// Bytes also have starts, which cancel `kByteOffset` in a left factor.
  Vectors scales, starts;
};

/// Converts one block of rows of an f32 panel's first vectors to the first rows
/// of words in `to`, which may be the block itself. Unsigned entries get
/// `kByteOffset`.
ColumnFactors quantizeColumns(emitter::Builder &b, FormatAttr format,
                              const Matrix &from, const Interval &rows,
                              int64_t vectorCount, const Matrix &to,
                              bool isUnsigned = false);

/// Rotates each run of `format` in the first `depth` rows of such a panel.
void rotateColumns(emitter::Builder &b, FormatAttr format, const Matrix &panel,
                   int64_t depth, int64_t vectorCount);

/// The last step of `quantizeColumns`. `getEntries` takes a vector, its row and
/// its number.
void packColumns(emitter::Builder &b, FormatAttr format, const Matrix &from,
                 const Interval &rows, int64_t vectorCount, const Matrix &to,
                 function_ref<Vec(Vec, Int, int64_t)> getEntries);

/// Returns entries in the low bits of 32-bit integers. `factor` is a scaling's,
/// and is ignored for bf16.
Vec toEntries(FormatAttr format, Vec values, Vec factor, int32_t offset = 0);

/// Prepares values that may be infinite or huge for that.
Vec keepRoundable(FormatAttr format, Vec values);

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_QUANTIZATION_H
