//===- GPU.h - What the compiler knows about a GPU --------------*- C++ -*-===//

#ifndef VITATTN_TARGET_GPU_H
#define VITATTN_TARGET_GPU_H

#include "mlir/IR/Types.h"
#include "mlir/Support/LLVM.h"

namespace mlir::vitattn {

/// The facts about an NVIDIA architecture from which tiles and code follow.
struct GPU {
  static constexpr int64_t kWarpSize = 32;
  /// The rows of a tensor-core product that one warp holds. Every dimension of
  /// a tile is padded to a multiple of it.
  static constexpr int64_t kStrip = 16;
  /// The warps that issue a `wgmma` together.
  static constexpr int64_t kWarpgroup = 4;
  /// The widest swizzled row, and the alignment of a tile in shared memory.
  static constexpr int64_t kSwizzleBytes = 128;
  static constexpr int64_t kTileAlignment = 8 * kSwizzleBytes;
  /// The shared memory through which one warp stores its results.
  static constexpr int64_t kStagingBytes = kStrip * kSwizzleBytes;
  /// The widest head whose output fits in a warp's registers.
  static constexpr int64_t kMaxHeadSize = 256;
  /// The widest layer that runs as one kernel. Past it, reading all weights for
  /// each sequence costs more than the fusion saves.
  static constexpr int64_t kMaxLayerWidth = 128;

  /// Returns null if there is no such GPU.
  static const GPU *find(StringRef name);

  static int64_t pad(int64_t size) {
    return llvm::divideCeilSigned(size, kStrip) * kStrip;
  }
  /// Returns the shared memory that a tile of a matrix takes.
  static int64_t getTileBytes(int64_t rows, int64_t columns, Type element);

  /// Returns true if products of `factor` should be `wgmma` instructions.
  bool hasWarpgroupProducts(Type factor) const {
    return isHopper && !factor.isF32();
  }

  StringRef name;
  /// Whether it has `wgmma` and the tensor memory accelerator. Such code runs
  /// on no later architecture.
  bool isHopper;
  /// The compute capability, times ten.
  int64_t capability;
  /// The shared memory that a block may use, on every GPU that runs this code.
  int64_t sharedBytes;
  /// For the cost model, of the usual data-centre part: its multiprocessors,
  /// and each one's 16-bit multiply-adds in a cycle.
  int64_t processors, productRate;
};

} // namespace mlir::vitattn

#endif // VITATTN_TARGET_GPU_H
