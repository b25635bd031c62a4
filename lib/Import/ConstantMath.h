//===- ConstantMath.h - Arithmetic at compile time --------------*- C++ -*-===//

#ifndef VITATTN_LIB_IMPORT_CONSTANTMATH_H
#define VITATTN_LIB_IMPORT_CONSTANTMATH_H

#include "Node.h"

namespace mlir::vitattn::importer {

/// Gives `function` of the first one or two inputs, which must be constants.
void foldNumbers(Node &n, function_ref<double(double, double)> function);

/// The remainder has the sign of the dividend, or else of the divisor.
double getRemainder(double x, double y, bool followsDividend);

/// Wraps a handler of two inputs so that it also takes shapes with run-time
/// sizes in them.
Handler withSizes(Handler handler, bool givesBooleans = false);

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_CONSTANTMATH_H
