//===- Exponential.h - The exponentials of a softmax ------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_EXECTOCPU_EXPONENTIAL_H
#define VITATTN_LIB_CONVERSION_EXECTOCPU_EXPONENTIAL_H

#include "vitattn/Conversion/Emitter/Builder.h"

namespace mlir::vitattn::cpu {

/// From here down, an `Exponential` in base e is exactly 0.
inline constexpr float kExpUnderflow = -88;

/// The function e^x * 2^-headroom, for x of at most 0. It is exact for 0, NaN
/// for NaN, and 0 where it would be below 2^-127.
struct Exponential {
  emitter::Vec operator()(emitter::Vec x) const;

  /// A polynomial of degree 5 is within 2 units in the last place near 0, one
  /// of 3 within 1e-4, and one of 2 within 2e-3.
  int degree = 5;
  int headroom = 0;
  /// Takes 2^x in place of e^x.
  bool isBinary = false;
  bool usesAVX512 = false;
};

} // namespace mlir::vitattn::cpu

#endif // VITATTN_LIB_CONVERSION_EXECTOCPU_EXPONENTIAL_H
