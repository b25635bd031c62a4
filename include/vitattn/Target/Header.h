//===- Header.h - The C header of a compiled model --------------*- C++ -*-===//

#ifndef VITATTN_TARGET_HEADER_H
#define VITATTN_TARGET_HEADER_H

#include "vitattn/Dialect/VitAttn/IR/Extent.h"

namespace mlir::vitattn {

/// What a caller passes to a model.
struct Signature {
  /// The tensors, whose run-time extents all have names.
  FunctionType tensors;
  SmallVector<StringRef> sizes;
};

/// Writes the header that declares the C interface with the prefix `name`.
void writeHeader(raw_ostream &os, StringRef name, const Signature &signature,
                 bool isForGPU);

} // namespace mlir::vitattn

#endif // VITATTN_TARGET_HEADER_H
