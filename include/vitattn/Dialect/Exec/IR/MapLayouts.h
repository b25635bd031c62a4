//===- MapLayouts.h - The loop order of elementwise work --------*- C++ -*-===//

#ifndef VITATTN_DIALECT_EXEC_IR_MAPLAYOUTS_H
#define VITATTN_DIALECT_EXEC_IR_MAPLAYOUTS_H

#include "vitattn/Dialect/VitAttn/IR/Layout.h"

namespace mlir::vitattn::exec {

/// Regroups layouts of one shape as batches of matrices. The columns are as
/// long a run of the last layout, the result, as all can follow. If an input
/// runs along another axis, that axis becomes the rows, so that the kernel
/// transposes in registers.
void regroupForMap(MutableArrayRef<Layout> layouts);

} // namespace mlir::vitattn::exec

#endif // VITATTN_DIALECT_EXEC_IR_MAPLAYOUTS_H
