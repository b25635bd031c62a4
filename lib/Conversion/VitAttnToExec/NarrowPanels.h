//===- NarrowPanels.h - Weights in a narrow format --------------*- C++ -*-===//

#ifndef VITATTN_LIB_CONVERSION_VITATTNTOEXEC_NARROWPANELS_H
#define VITATTN_LIB_CONVERSION_VITATTNTOEXEC_NARROWPANELS_H

#include "vitattn/Dialect/Exec/IR/NumberFormat.h"

namespace mlir::vitattn {

/// Converts f32 panels of `depth` by `width` into zeroed memory at `target`.
void narrowPanels(ArrayRef<float> panels, int64_t depth, int64_t width,
                  exec::NumberFormat format, uint32_t *target);

} // namespace mlir::vitattn

#endif // VITATTN_LIB_CONVERSION_VITATTNTOEXEC_NARROWPANELS_H
