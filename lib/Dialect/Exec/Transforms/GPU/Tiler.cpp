//===- Tiler.cpp - A model of tiles on a GPU ------------------------------===//
//
// Every tile that fits in registers and shared memory is a candidate. A block
// uses four resources: tensor cores, scalar units, and the bandwidths of shared
// memory and L2. It takes as long as the busiest, plus a share of the others
// and of its waits, and the grid runs in waves. Padding and a half-empty last
// wave thus count against a tile, which makes it follow the shape.
//
//===----------------------------------------------------------------------===//

#include "Tiler.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;
using llvm::divideCeilSigned;

static constexpr int64_t kMaxTile = 256;
/// The registers of a thread's 255 that may hold tiles; addresses and
/// temporaries take the rest.
static constexpr int64_t kTileRegisters = 144;
/// Room for the barriers of any pipeline.
static constexpr int64_t kBarrierBytes = 64;

struct GPUTiler::Candidate {
  int64_t warps = 0, rows = 0, columns = 0, depth = 0, stages = 0;
  /// Shared memory for each stage, and besides those.
  int64_t stageBytes = 0, residentBytes = 0;
  /// The elements that a block holds in registers.
  int64_t held = 0;
  int64_t blocks = 0, steps = 0;
  /// A block's multiply-adds, the bytes that it loads from L2, and the elements
  /// that it takes through scalar instructions.
  int64_t products = 0, loadedBytes = 0, elements = 0;

  int64_t getRegisters() const { return held / (warps * GPU::kWarpSize); }
  int64_t getSharedBytes() const {
    return residentBytes + stages * stageBytes + warps * GPU::kStagingBytes +
           kBarrierBytes;
  }
};

/// Returns a dimension's size, and for one that depends on the call, a size at
/// which the GPU is worth using.
static int64_t estimateSize(const Dimension &dimension,
                            int64_t typical = 4096) {
  Extent size = dimension.getSize();
  return size.isConstant() ? size.getFactor()
                           : int64_t(llvm::alignTo(typical, size.getFactor()));
}

bool GPUTiler::fit(Candidate &candidate, int64_t wanted) const {
  candidate.stages = std::min(wanted, candidate.steps);
  while (candidate.stages > 0 && candidate.getSharedBytes() > gpu.sharedBytes)
    --candidate.stages;
  return candidate.stages > 0 && candidate.getRegisters() <= kTileRegisters;
}

double GPUTiler::estimateCycles(const Candidate &c, Type factor) const {
  // Rough figures for one multiprocessor. In a cycle: bytes from L2 and from
  // shared memory, and elements of scalar work. In cycles: a load, and a step.
  constexpr double kLoadRate = 48, kSharedRate = 128, kElementRate = 16;
  constexpr double kLatency = 1200, kStep = 40, kUnhiddenShare = 0.25;
  constexpr int64_t kRegisterFile = 65536, kAllRegisters = 256,
                    kOtherRegisters = 56;

  // f32 takes three products at half the rate, and on Hopper `mma.sync` reaches
  // only part of it.
  bool isWarpgroup = gpu.hasWarpgroupProducts(factor);
  double rate = double(gpu.productRate) / (factor.isF32() ? 6 : 1) *
                (gpu.isHopper && !isWarpgroup ? 0.6 : 1);
  // Each warp or warpgroup reads its own rows, and the whole right factor.
  int64_t ownRows = c.rows / c.warps * (isWarpgroup ? GPU::kWarpgroup : 1);
  int64_t readBytes =
      (c.products / ownRows + c.products / c.columns) * getElementBytes(factor);
  double scalar = double(c.elements) / kElementRate;
  double uses[] = {double(c.products) / rate, scalar,
                   double(readBytes) / kSharedRate,
                   double(c.loadedBytes) / kLoadRate};
  double busy =
      std::lerp(*llvm::max_element(uses), llvm::sum_of(uses), kUnhiddenShare) +
      kStep * double(c.steps);

  int64_t waves = divideCeilSigned(c.blocks, gpu.processors);
  int64_t registers =
      isWarpgroup ? c.getRegisters() + kOtherRegisters : kAllRegisters;
  auto resident = double(std::clamp<int64_t>(
      std::min(gpu.sharedBytes / c.getSharedBytes(),
               kRegisterFile / (c.warps * GPU::kWarpSize * registers)),
      1, waves));
  // Each of the four schedulers needs a warp.
  busy /= std::min(1.0, resident * double(c.warps) / 4);
  // A block's warps move in step, so only other blocks hide its scalar work and
  // its first load. Earlier stages hide the other loads too.
  double alone = scalar + kLatency * double(c.stages == 1 ? c.steps : 1);
  double loads =
      kLatency * double(c.steps) / double(std::max<int64_t>(c.stages - 1, 1));
  return double(waves) * (std::max(busy, loads / resident) + alone / resident);
}

GPUTilingAttr GPUTiler::chooseFastest(ArrayRef<Candidate> candidates,
                                      Type factor,
                                      ArrayRef<int64_t> preferred) const {
  auto getRank = [&](const Candidate &c) {
    return std::tuple(preferred != ArrayRef({c.rows, c.columns, c.stages}),
                      estimateCycles(c, factor), std::abs(c.stages - 4));
  };
  const Candidate &best = *std::ranges::min_element(candidates, {}, getRank);
  return GPUTilingAttr::get(context, best.warps, best.rows, best.columns,
                            best.depth, best.stages);
}

/// Lists the warps and rows that a block may have.
static SmallVector<std::pair<int64_t, int64_t>> listRowSplits(const GPU &gpu,
                                                              Type factor) {
  if (gpu.hasWarpgroupProducts(factor))
    return {{4, 64}, {8, 128}};
  return {{1, 16}, {2, 32}, {4, 64}, {4, 128}, {8, 128}};
}

/// Returns the registers that a product's factors take, counted as columns of
/// its result. `wgmma` reads them in shared memory; f32 holds two halves.
static int64_t getFactorColumns(const GPU &gpu, Type factor) {
  return gpu.hasWarpgroupProducts(factor) ? 0 : factor.isF32() ? 88 : 24;
}

GPUTilingAttr GPUTiler::tile(exec::MatmulOp op,
                             ArrayRef<int64_t> preferred) const {
  Type factor = getFactorType(op);
  Layout result = op.getResult();
  int64_t height = estimateSize(result[Rows]),
          width = estimateSize(result[Columns]),
          depth = GPU::pad(estimateSize(op.getLhs()[Columns]));
  int64_t widest = gpu.hasWarpgroupProducts(factor) ? kMaxTile : kMaxTile / 2;
  // A step is one swizzled row deep, or half that.
  int64_t longest = GPU::kSwizzleBytes / getElementBytes(factor);

  SmallVector<Candidate, 0> candidates;
  for (auto [warps, rows] : listRowSplits(gpu, factor)) {
    for (int64_t columns = GPU::kStrip;
         columns <= std::min(widest, GPU::pad(width)); columns += GPU::kStrip) {
      for (int64_t step :
           {std::min(longest, depth), std::min(longest / 2, depth)}) {
        Candidate c{warps, rows, columns, step};
        c.stageBytes = GPU::getTileBytes(rows, step, factor) +
                       GPU::getTileBytes(columns, step, factor);
        c.held = rows * (columns + getFactorColumns(gpu, factor));
        c.blocks = estimateSize(result[Batch], 64) *
                   divideCeilSigned(height, rows) *
                   divideCeilSigned(width, columns);
        c.steps = divideCeilSigned(depth, step);
        c.products = rows * columns * step * c.steps;
        c.loadedBytes = c.stageBytes * c.steps;
        c.elements = rows * columns;
        // It takes three stages to load, multiply and finish at once.
        for (int64_t stages : {3, 4, 6})
          if (fit(c, stages) && c.stages >= std::min<int64_t>(c.steps, 3))
            candidates.push_back(c);
      }
    }
  }
  return chooseFastest(candidates, factor, preferred);
}

GPUTilingAttr GPUTiler::tile(exec::AttentionOp op,
                             ArrayRef<int64_t> preferred) const {
  constexpr int64_t kTypicalTokens = 1024;

  Type factor = getFactorType(op);
  Layout query = op.getQuery();
  int64_t height = estimateSize(query[Rows], kTypicalTokens);
  int64_t keys = GPU::pad(estimateSize(op.getKey()[Rows], kTypicalTokens));
  int64_t depth = GPU::pad(estimateSize(query[Columns]));
  int64_t valueDepth = GPU::pad(estimateSize(op.getValue()[Columns]));
  int64_t heads = op.getAveragedHeads();

  // `mma.sync` spills with more.
  int64_t mostKeys = gpu.hasWarpgroupProducts(factor) ? kMaxTile : 96;
  bool isCrowded =
      !op.getBody().empty() || (factor.isF32() && op.getWeightsAttr());

  SmallVector<Candidate, 0> candidates;
  for (auto [warps, rows] : listRowSplits(gpu, factor)) {
    for (int64_t columns = GPU::kStrip; columns <= std::min(mostKeys, keys);
         columns += GPU::kStrip) {
      Candidate c{warps, rows, columns, std::min(depth, kMaxTile)};
      c.residentBytes = GPU::getTileBytes(rows, depth, factor);
      c.stageBytes = GPU::getTileBytes(columns, depth, factor) +
                     GPU::getTileBytes(columns, valueDepth, factor);
      // A bias, or f32 weights on their way out, take as many registers as the
      // scores. The smallest tile is the last resort, and so always counts as
      // fitting.
      c.held = rows * (valueDepth + columns * (isCrowded ? 2 : 1) +
                       2 * getFactorColumns(gpu, factor));
      if (columns == GPU::kStrip && rows == GPU::kStrip * warps)
        c.held = std::min(c.held, kTileRegisters * warps * GPU::kWarpSize);
      c.blocks = std::max<int64_t>(estimateSize(query[Batch], 256) / heads, 1) *
                 divideCeilSigned(height, rows);
      c.steps = divideCeilSigned(keys, columns);
      // Returned weights need the sums first: another sweep, if there are
      // steps.
      int64_t sweeps = op.getWeightsAttr() && c.steps > 1 ? 2 : 1;
      c.products = rows * keys * (sweeps * depth + valueDepth);
      c.loadedBytes = c.residentBytes + keys * (sweeps * depth + valueDepth) *
                                            getElementBytes(factor);
      // Each step also exchanges its maxima, and scales the output.
      c.elements =
          rows * (sweeps * keys + c.steps * (GPU::kStrip + valueDepth / 4));
      for (int64_t stages : {2, 3})
        if (fit(c, stages))
          candidates.push_back(c);
    }
  }
  return candidates.empty() ? nullptr
                            : chooseFastest(candidates, factor, preferred);
}

GPUTilingAttr GPUTiler::tile(const LayerParts &layer) const {
  Type factor = getFactorType(layer.attend);
  Extent extents[] = {
      layer.input[Rows].getSize(), layer.input[Columns].getSize(),
      layer.result[Columns].getSize(), layer.key.rhs[Columns].getSize(),
      layer.value.rhs[Columns].getSize()};
  if (llvm::any_of(extents, [](const Extent &extent) {
        return !extent.isConstant() || extent.getFactor() > GPU::kMaxLayerWidth;
      }))
    return nullptr;
  auto getPadded = [&](int index) {
    return GPU::pad(extents[index].getFactor());
  };
  int64_t tokens = getPadded(0), width = getPadded(1), columns = getPadded(2),
          depth = getPadded(3), valueDepth = getPadded(4);

  Candidate c{tokens / GPU::kStrip, tokens, tokens, depth};
  c.steps = layer.heads;
  c.residentBytes = GPU::getTileBytes(tokens, width, factor) +
                    GPU::getTileBytes(tokens, depth, factor) +
                    GPU::getTileBytes(tokens, valueDepth, factor);
  c.stageBytes = 2 * GPU::getTileBytes(depth, width, factor) +
                 GPU::getTileBytes(valueDepth, width, factor) +
                 GPU::getTileBytes(valueDepth, columns, factor);
  c.held = tokens * (columns + 2 * tokens + std::max(depth, valueDepth));
  return fit(c, 2) ? chooseFastest(c, factor, {}) : nullptr;
}
