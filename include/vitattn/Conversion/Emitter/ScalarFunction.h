//===- ScalarFunction.h - A kernel's body, on registers ---------*- C++ -*-===//

#ifndef VITATTN_CONVERSION_EMITTER_SCALARFUNCTION_H
#define VITATTN_CONVERSION_EMITTER_SCALARFUNCTION_H

#include "vitattn/Conversion/Emitter/Builder.h"

namespace mlir::vitattn::emitter {

/// Emits a scalar region with a register in place of each scalar. If
/// `isRough`, functions need only be as accurate as a product of bytes.
Vec applyRegion(Builder &b, Region &body, ArrayRef<Vec> arguments,
                bool isRough = false);

} // namespace mlir::vitattn::emitter

#endif // VITATTN_CONVERSION_EMITTER_SCALARFUNCTION_H
