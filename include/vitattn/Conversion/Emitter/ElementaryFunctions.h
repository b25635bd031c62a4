//===- ElementaryFunctions.h - exp, log, erf and roundings ------*- C++ -*-===//
//
// Upstream's approximations of exp and log ignore subnormal numbers, and its
// erf takes twice the work.
//
//===----------------------------------------------------------------------===//

#ifndef VITATTN_CONVERSION_EMITTER_ELEMENTARYFUNCTIONS_H
#define VITATTN_CONVERSION_EMITTER_ELEMENTARYFUNCTIONS_H

#include "vitattn/Conversion/Emitter/Builder.h"

namespace mlir::vitattn::emitter {

/// These are within 2 units in the last place, for all arguments.
Vec exp(Vec x);
Vec log(Vec x);

/// Returns erf(x) within 4e-7, and exactly -1 or 1 far from 0, so that GELU of
/// a large negative number is 0.
Vec erf(Vec x);
/// The same within 1.4e-4, with no division.
Vec roughErf(Vec x);

/// Returns the nearest f16 value as an f32, with no conversion instruction.
Vec roundThroughF16(Vec x);

/// Lowers the few finite values that bf16 would round to infinity. A factor
/// must stay finite, or a weight of 0 would make it NaN.
Vec keepFiniteInBF16(Vec x);

/// Evaluates a polynomial whose coefficients start with the highest power's.
Vec evaluatePolynomial(ArrayRef<float> coefficients, Vec x);

} // namespace mlir::vitattn::emitter

#endif // VITATTN_CONVERSION_EMITTER_ELEMENTARYFUNCTIONS_H
