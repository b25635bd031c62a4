//===- Channels.h - Gains and biases, read and written ----------*- C++ -*-===//

#ifndef VITATTN_LIB_DIALECT_VITATTN_TRANSFORMS_CHANNELS_H
#define VITATTN_LIB_DIALECT_VITATTN_TRANSFORMS_CHANNELS_H

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

namespace mlir::vitattn {

/// One value for each channel.
using Channels = std::vector<float>;

/// Calls `callback` on the number and the elements of each row of `tensor`.
/// Fails, before any call, unless it is an f32 weight that is not packed.
LogicalResult forEachRow(Value tensor,
                         function_ref<void(int64_t, ArrayRef<float>)> callback);

/// Returns the values of a weight that is one row, broadcast to `width`.
std::optional<Channels> readChannels(Value tensor, int64_t width);

/// Returns a linear's constant bias, which is zeros if it has none.
std::optional<Channels> readBias(LinearOp op);

/// Returns the bias that stands for adding `shift` to each row of the linear's
/// input. Fails unless the shift, the weight and that bias are all finite.
std::optional<Channels> getShiftedBias(LinearOp op, ArrayRef<float> shift);

/// Gives a linear a new bias, or none if that is all zeros.
void setBias(LinearOp op, ArrayRef<float> bias);

} // namespace mlir::vitattn

#endif // VITATTN_LIB_DIALECT_VITATTN_TRANSFORMS_CHANNELS_H
