//===- Tiler.cpp - A model of tiles on a GPU ------------------------------===//
//
// Every tile that fits in registers and shared memory is a candidate. A block
// takes as long as the slower of its products and its loads from L2, plus what
// it does outside its loop, and the grid runs in waves. Padding and a half-empty
// last wave thus count against a tile, which makes it follow the shape.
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

struct Tiler::Candidate {
  int64_t warps = 0, rows = 0, columns = 0, depth = 0, stages = 0;
  /// Shared memory for each stage, and besides those.
  int64_t stageBytes = 0, residentBytes = 0;
  /// The elements that a block holds in registers.
  int64_t held = 0;
  int64_t blocks = 0, steps = 0;
  /// A block's multiply-adds, the bytes that it loads, and the elements that it
  /// takes through scalar instructions.
  int64_t products = 0, loadedBytes = 0, elements = 0;

  int64_t getRegisters() const { return held / (warps * GPU::kWarpSize); }
  int64_t getSharedBytes() const {
    return residentBytes + stages * stageBytes + warps * GPU::kStagingBytes +
           kBarrierBytes;
  }
};

/// Returns a dimension's size, and for one that depends on the call, a size at
/// which the GPU is worth using.
static int64_t estimateSize(const Dimension &dimension, int64_t typical = 4096) {
  Extent size = dimension.getSize();
  return size.isConstant() ? size.getFactor()
                           : int64_t(llvm::alignTo(typical, size.getFactor()));
}

FailureOr<Tiler> Tiler::get(ModuleOp module) {
  FailureOr<ProgramOp> program = getProgram(module);
  if (failed(program))
    return failure();
  FailureOr<GPU> gpu = GPU::get(program->getGpu().value_or(""), program->getLoc());
  if (failed(gpu))
    return failure();
  return Tiler(*gpu, module.getContext());
}

bool Tiler::fit(Candidate &candidate, int64_t wanted) const {
  candidate.stages = std::min(wanted, candidate.steps);
  while (candidate.stages > 0 && candidate.getSharedBytes() > gpu.sharedBytes)
    --candidate.stages;
  return candidate.stages > 0 && candidate.getRegisters() <= kTileRegisters;
}

double Tiler::estimateCycles(const Candidate &c, Type factor) const {
  // Rough figures for one multiprocessor: bytes from L2 and elements of scalar
  // work in a cycle, the cycles of a load, and of a step's barrier.
  constexpr double kLoadRate = 48, kElementRate = 12, kLatency = 800, kStep = 60;
  constexpr int64_t kRegisterFile = 65536, kOtherRegisters = 64;

  // f32 takes three products at half the rate.
  double rate = double(gpu.productRate) / (factor.isF32() ? 6 : 1);
  // Each warp or warpgroup reads the whole right operand from shared memory.
  bool isWarpgroup = gpu.hasWarpgroupProducts(factor) && c.warps % GPU::kWarpgroup == 0;
  if (!isWarpgroup)
    rate *= c.rows == GPU::kStrip * c.warps ? 0.5 : 0.7;
  int64_t resident = std::min(
      {gpu.sharedBytes / c.getSharedBytes(),
       kRegisterFile / (c.warps * GPU::kWarpSize * (c.getRegisters() + kOtherRegisters)),
       divideCeilSigned(c.blocks, gpu.processors)});
  // It takes a warp on each of the four schedulers to reach any rate.
  double usage = std::min(1.0, double(resident * c.warps) / 4);

  double busy = std::max(double(c.products) / (rate * usage),
                         double(c.loadedBytes) / kLoadRate);
  double scalar = double(c.elements) / (kElementRate * usage);
  double waits = kLatency * double(divideCeilSigned(c.steps, c.stages)) +
                 kStep * double(c.steps);
  // Blocks that share a multiprocessor hide each other's waits.
  double block = std::max(busy, scalar) +
                 (std::min(busy, scalar) + std::max(kLatency, waits - busy)) /
                     double(std::max<int64_t>(resident, 1));
  return double(divideCeilSigned(c.blocks, gpu.processors)) * block;
}

TilingAttr Tiler::chooseFastest(ArrayRef<Candidate> candidates, Type factor,
                                ArrayRef<int64_t> preferred) const {
  auto getRank = [&](const Candidate &c) {
    return std::pair(preferred != ArrayRef({c.rows, c.columns, c.stages}),
                     estimateCycles(c, factor));
  };
  const Candidate &best = *std::ranges::min_element(candidates, {}, getRank);
  return TilingAttr::get(context, best.warps, best.rows, best.columns,
                         best.depth, best.stages);
}

/// Lists the warps and rows that a block may have, for a matrix of `height`.
static SmallVector<std::pair<int64_t, int64_t>>
listRowSplits(const GPU &gpu, Type factor, int64_t height) {
  if (gpu.hasWarpgroupProducts(factor))
    return {{4, 64}, {8, 128}};
  SmallVector<std::pair<int64_t, int64_t>> splits{{1, 16}, {2, 32}, {4, 64}, {4, 128}};
  // Sequences such as 197 tokens pad less with other counts of warps.
  if (height < 1024)
    splits.append({{5, 80}, {6, 96}, {7, 112}});
  return splits;
}

TilingAttr Tiler::tile(exec::MatmulOp op, ArrayRef<int64_t> preferred) const {
  Type factor = getFactorType(op);
  Layout result = op.getResult();
  int64_t height = estimateSize(result[Rows]), width = estimateSize(result[Columns]),
          depth = GPU::pad(estimateSize(op.getLhs()[Columns]));
  // A step is one swizzled row deep, or half that where it pads less.
  int64_t step = GPU::kSwizzleBytes / getElementBytes(factor);
  if (depth % step != 0 && depth % step <= step / 2 && depth < 4 * step)
    step /= 2;
  step = std::min(step, depth);

  SmallVector<Candidate, 0> candidates;
  for (auto [warps, rows] : listRowSplits(gpu, factor, /*height=*/INT64_MAX)) {
    for (int64_t columns = GPU::kStrip;
         columns <= std::min(kMaxTile, GPU::pad(width)); columns += GPU::kStrip) {
      Candidate c{warps, rows, columns, step};
      c.stageBytes = GPU::getTileBytes(rows, step, factor) +
                     GPU::getTileBytes(columns, step, factor);
      // f32 also holds both halves of a step's left operand.
      c.held = rows * (columns + (factor.isF32() ? 2 * step : 0));
      c.blocks = estimateSize(result[Batch], 64) * divideCeilSigned(height, rows) *
                 divideCeilSigned(width, columns);
      c.steps = divideCeilSigned(depth, step);
      c.products = rows * columns * step * c.steps;
      c.loadedBytes = c.stageBytes * c.steps;
      c.elements = rows * columns;
      for (int64_t stages : {2, 3, 4, 6})
        if (fit(c, stages))
          candidates.push_back(c);
    }
  }
  return chooseFastest(candidates, factor, preferred);
}

TilingAttr Tiler::tile(exec::AttentionOp op, ArrayRef<int64_t> preferred) const {
  constexpr int64_t kTypicalTokens = 1024;

  Type factor = getFactorType(op);
  Layout query = op.getQuery();
  int64_t height = estimateSize(query[Rows], kTypicalTokens);
  int64_t keys = GPU::pad(estimateSize(op.getKey()[Rows], kTypicalTokens));
  int64_t depth = GPU::pad(estimateSize(query[Columns]));
  int64_t valueDepth = GPU::pad(estimateSize(op.getValue()[Columns]));
  int64_t heads = op.getAveragedHeads();

  SmallVector<Candidate, 0> candidates;
  auto splits = listRowSplits(gpu, factor, height);
  for (auto [warps, rows] : splits) {
    for (int64_t columns = GPU::kStrip; columns <= std::min(kMaxTile, keys);
         columns += GPU::kStrip) {
      Candidate c{warps, rows, columns, std::min(depth, kMaxTile)};
      c.residentBytes = GPU::getTileBytes(rows, depth, factor);
      c.stageBytes = GPU::getTileBytes(columns, depth, factor) +
                     GPU::getTileBytes(columns, valueDepth, factor);
      // A bias and the halves of f32 take as many registers as the scores, but
      // the smallest tile must remain.
      int64_t copies = factor.isF32() || !op.getBody().empty() ? 2 : 1;
      c.held = rows * (valueDepth + (columns - GPU::kStrip) * copies + GPU::kStrip);
      c.blocks = std::max<int64_t>(estimateSize(query[Batch], 256) / heads, 1) *
                 divideCeilSigned(height, rows);
      c.steps = divideCeilSigned(keys, columns);
      // Returned weights need the sums first: another sweep, if there are steps.
      int64_t sweeps = op.getWeightsAttr() && c.steps > 1 ? 2 : 1;
      c.products = rows * keys * (sweeps * depth + valueDepth);
      c.loadedBytes = c.residentBytes + keys * (sweeps * depth + valueDepth) *
                                            getElementBytes(factor);
      // Each step also scales the output.
      c.elements = rows * (sweeps * keys + c.steps * valueDepth / 4);
      for (int64_t stages : {2, 3})
        if (fit(c, stages))
          candidates.push_back(c);
    }
  }
  return candidates.empty() ? nullptr : chooseFastest(candidates, factor, preferred);
}

TilingAttr Tiler::tile(LayerParts layer) const {
  Type factor = getFactorType(layer.attend);
  Extent extents[] = {layer.input[Rows].getSize(), layer.input[Columns].getSize(),
                      layer.result[Columns].getSize(),
                      layer.key.rhs[Columns].getSize(),
                      layer.value.rhs[Columns].getSize()};
  if (llvm::any_of(extents, [](const Extent &extent) {
        return !extent.isConstant() || extent.getFactor() > GPU::kMaxLayerWidth;
      }))
    return nullptr;
  auto getPadded = [&](int index) { return GPU::pad(extents[index].getFactor()); };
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
