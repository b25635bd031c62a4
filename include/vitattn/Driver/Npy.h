//===- Npy.h - Tensors as bytes and as NumPy files --------------*- C++ -*-===//

#ifndef VITATTN_DRIVER_NPY_H
#define VITATTN_DRIVER_NPY_H

#include "vitattn/Reference/Tensor.h"

#include "mlir/IR/Location.h"
#include "mlir/IR/Types.h"

namespace mlir::vitattn {

/// Converts between float64 and the bytes of elements of type `element`.
void encode(const reference::Tensor &tensor, Type element, char *bytes);
reference::Tensor decode(ArrayRef<int64_t> shape, Type element,
                         const char *bytes);

/// Returns the nearest value of a floating-point type.
double roundTo(Type element, double value);

/// Reads a .npy file in either order and byte order. Floats of any width are
/// rounded to `element`. NumPy has no bf16, so that is written as float32.
FailureOr<reference::Tensor> readNpy(StringRef path, Type element);
FailureOr<reference::Tensor> parseNpy(Location loc, StringRef data,
                                      Type element);
void writeNpy(raw_ostream &os, const reference::Tensor &tensor, Type element);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_NPY_H
