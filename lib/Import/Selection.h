//===- Selection.h - Taking and adding indices along an axis ----*- C++ -*-===//

#ifndef VITATTN_LIB_IMPORT_SELECTION_H
#define VITATTN_LIB_IMPORT_SELECTION_H

#include "Node.h"

namespace mlir::vitattn::importer {

/// Returns the given indices of `axis`, which may be negative, in that order.
Value takeIndices(Node &n, Value tensor, int64_t axis,
                  ArrayRef<int64_t> indices);

/// Returns the data of a ScatterND with the updates in place, if the indices
/// list one block of it in order.
Value replaceBlock(Node &n);

/// Returns `tensor` with `filler`, a scalar, before and after it along `axis`.
Value pad(Node &n, Value tensor, int64_t axis, int64_t before, int64_t after,
          Value filler);

} // namespace mlir::vitattn::importer

#endif // VITATTN_LIB_IMPORT_SELECTION_H
