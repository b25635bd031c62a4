//===- ResizeOp.cpp - Interpolation ---------------------------------------===//
//
// Interpolation along one axis is a product with a constant matrix. Position
// tables are resized that way at compile time, and feature maps at run time.
//
//===----------------------------------------------------------------------===//

#include "Selection.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

namespace {
/// The node's attributes.
struct Options {
  explicit Options(Node &n)
      : mode(n.getChoice("mode", {"nearest", "linear", "cubic"})),
        coordinates(
            n.getChoice("coordinate_transformation_mode",
                        {"half_pixel", "half_pixel_symmetric",
                         "pytorch_half_pixel", "align_corners", "asymmetric"})),
        rounding(n.getChoice(
            "nearest_mode",
            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubicCoefficient(n.getFloat("cubic_coeff_a", -0.75F)),
        excludesOutside(n.getInt("exclude_outside", 0)),
        antialiases(n.getInt("antialias", 0)) {}

  StringRef mode, coordinates, rounding;
  double cubicCoefficient;
  bool excludesOutside, antialiases;
};
} // namespace

/// Returns where output index `index` lies in the input.
static double getSource(StringRef mode, double index, double scale, double from,
                        double to) {
  double centred = (index + 0.5) / scale - 0.5, exact = scale * from;
  if (mode == "half_pixel")
    return centred;
  if (mode == "pytorch_half_pixel")
    return to > 1 ? centred : 0;
  if (mode == "half_pixel_symmetric")
    return centred + from / 2 * (1 - to / exact);
  if (mode == "align_corners")
    return to > 1 ? index * (from - 1) / (to - 1) : 0;
  return index / scale;
}

static int64_t getNearest(StringRef mode, double source, int64_t size) {
  // Runtimes work in f32, where a position meant to be whole is whole.
  source = float(source);
  double index = mode == "floor"               ? std::floor(source)
                 : mode == "ceil"              ? std::ceil(source)
                 : mode == "round_prefer_ceil" ? std::floor(source + 0.5)
                                               : std::ceil(source - 0.5);
  return int64_t(std::clamp(index, 0.0, double(size - 1)));
}

/// The triangle, or Keys' cubic with parameter `a`.
static double getWeight(double distance, bool isCubic, double a) {
  double x = std::abs(distance);
  if (!isCubic)
    return std::max(1 - x, 0.0);
  if (x <= 1)
    return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

/// Returns the [from, to] matrix that interpolates at `sources`.
static Tensor getInterpolation(const Options &options, ArrayRef<double> sources,
                               int64_t from, double scale) {
  bool isCubic = options.mode == "cubic";
  // Antialiasing stretches the filter when the image shrinks.
  double squeeze = options.antialiases ? std::min(scale, 1.0) : 1;
  auto radius = int64_t(std::ceil((isCubic ? 2 : 1) / squeeze));

  int64_t to = llvm::size(sources);
  Tensor matrix({from, to});
  for (auto [column, source] : llvm::enumerate(sources)) {
    SmallVector<std::pair<int64_t, double>> taps;
    double total = 0;
    auto below = int64_t(std::floor(source));
    for (int64_t index :
         llvm::seq_inclusive(below - radius + 1, below + radius)) {
      int64_t row = std::clamp<int64_t>(index, 0, from - 1);
      if (row == index || !options.excludesOutside)
        total +=
            taps.emplace_back(row, getWeight((double(index) - source) * squeeze,
                                             isCubic, options.cubicCoefficient))
                .second;
    }
    for (auto [row, weight] : taps)
      matrix.values[row * to + column] += weight / total;
  }
  return matrix;
}

static Value resizeAxis(Node &n, const Options &options, Value x, int64_t axis,
                        int64_t from, int64_t to, double scale) {
  constexpr int64_t kStepsPerSource = 16;
  bool isNearest = options.mode == "nearest";
  if (!isNearest)
    n.requireFloats("an interpolation");
  if (!n.canFold(to, kStepsPerSource) ||
      (!isNearest && !n.canFold({from, to}, options.antialiases ? 8 : 1)))
    return nullptr;
  SmallVector<double> sources;
  for (int64_t index : llvm::seq(to))
    sources.push_back(getSource(options.coordinates, double(index), scale,
                                double(from), double(to)));
  if (isNearest)
    return takeIndices(n, x, axis,
                       llvm::map_to_vector(sources, [&](double source) {
                         return getNearest(options.rounding, source, from);
                       }));
  auto order = llvm::to_vector(llvm::seq(n.getRank(0)));
  std::swap(order[axis], order.back());
  Value matrix = n.b.constant(getInterpolation(options, sources, from, scale));
  return n.b.transpose(n.b.linear(n.b.transpose(x, order), matrix), order);
}

void importer::importResize(Node &n) {
  Options options(n);
  bool hasSizes = n.has(3) && !n.getItem(3).isEmpty();
  const Tensor *scales = hasSizes ? nullptr : n.getConstant(2);
  std::optional<Shape> sizes = hasSizes ? n.getExtents(3) : Shape();
  auto axes = n.getAxes(/*index=*/n.size(), n.getAllAxes());
  if (hasSizes)
    n.getChoice("keep_aspect_ratio_policy", {"stretch"});
  if (n.hasFailed())
    return;
  if (axes->size() != (hasSizes ? sizes->size() : scales->values.size()))
    return n.fail("expected a size or scale for each axis");

  Value x = n[0];
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    Extent size = n.getShape(0)[axis];
    if (hasSizes ? (*sizes)[index] == size : scales->values[index] == 1)
      continue;
    int64_t from = n.getFixed(size).value_or(1);
    double scale = hasSizes ? 0 : float(scales->values[index]);
    int64_t to = hasSizes
                     ? n.getFixed((*sizes)[index]).value_or(1)
                     : FoldingBuilder::toInteger(float(scale * double(from)));
    if (to < 1)
      n.fail("the result has no elements");
    if (n.hasFailed())
      return;
    x = resizeAxis(n, options, x, axis, from, to,
                   hasSizes ? double(to) / double(from) : scale);
  }
  n.give(x);
}
