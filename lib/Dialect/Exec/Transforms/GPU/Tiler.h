//===- Tiler.h - A model of tiles on a GPU ----------------------*- C++ -*-===//

#ifndef VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_GPU_TILER_H
#define VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_GPU_TILER_H

#include "vitattn/Dialect/Exec/IR/Layer.h"
#include "vitattn/Target/GPU.h"

namespace mlir::vitattn::exec {

/// Chooses tilings from a GPU's registers, shared memory and rates.
class GPUTiler {
public:
  explicit GPUTiler(GPUAttr target)
      : gpu(target.getGPU()), context(target.getContext()) {}

  /// A `preferred` list of rows, columns and stages replaces the model's choice
  /// wherever it fits.
  GPUTilingAttr tile(MatmulOp op, ArrayRef<int64_t> preferred) const;
  GPUTilingAttr tile(AttentionOp op, ArrayRef<int64_t> preferred) const;
  /// Returns null for a layer that is too large for one kernel.
  GPUTilingAttr tile(const LayerParts &layer) const;

private:
  struct Candidate;
  /// Gives the candidate as many of `wanted` stages as fit. Returns false if
  /// it does not fit at all.
  bool fit(Candidate &candidate, int64_t wanted) const;
  double estimateCycles(const Candidate &candidate, Type factor) const;
  GPUTilingAttr chooseFastest(ArrayRef<Candidate> candidates, Type factor,
                              ArrayRef<int64_t> preferred) const;

  GPU gpu;
  MLIRContext *context;
};

} // namespace mlir::vitattn::exec

#endif // VITATTN_LIB_DIALECT_EXEC_TRANSFORMS_GPU_TILER_H
