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

/// Returns where output index `index` lies in the input.
static double getSource(Node &n, double index, double scale, double from,
                        double to) {
  StringRef mode = n.getString("coordinate_transformation_mode", "half_pixel");
  double centred = (index + 0.5) / scale - 0.5, exact = scale * from;
  if (mode == "half_pixel")
    return centred;
  if (mode == "pytorch_half_pixel")
    return to > 1 ? centred : 0;
  if (mode == "half_pixel_symmetric")
    return centred + from / 2 * (1 - to / exact);
  if (mode == "align_corners")
    return to > 1 ? index * (from - 1) / (to - 1) : 0;
  if (mode != "asymmetric")
    n.fail("the coordinate mode '" + mode + "' is not supported");
  return index / scale;
}

static int64_t getNearest(Node &n, double source, int64_t size) {
  StringRef mode = n.getString("nearest_mode", "round_prefer_floor");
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
static Tensor getInterpolation(Node &n, ArrayRef<double> sources, int64_t from,
                               double scale) {
  bool isCubic = n.getString("mode", "") == "cubic";
  double a = n.getFloat("cubic_coeff_a", -0.75F);
  bool excludesOutside = n.getInt("exclude_outside", 0);
  // Antialiasing stretches the filter when the image shrinks.
  double squeeze = n.getInt("antialias", 0) ? std::min(scale, 1.0) : 1;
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
      if (row == index || !excludesOutside)
        total +=
            taps.emplace_back(row, getWeight((double(index) - source) * squeeze,
                                             isCubic, a))
                .second;
    }
    for (auto [row, weight] : taps)
      matrix.values[row * to + column] += weight / total;
  }
  return matrix;
}

static Value resizeAxis(Node &n, Value x, int64_t axis, int64_t from,
                        int64_t to, double scale) {
  SmallVector<double> sources;
  for (int64_t index : llvm::seq(to))
    sources.push_back(
        getSource(n, double(index), scale, double(from), double(to)));
  if (n.getString("mode", "nearest") == "nearest")
    return takeIndices(n, x, axis,
                       llvm::map_to_vector(sources, [&](double source) {
                         return getNearest(n, source, from);
                       }));
  auto order = llvm::to_vector(llvm::seq(n.getRank(0)));
  std::swap(order[axis], order.back());
  Value matrix = n.b.constant(getInterpolation(n, sources, from, scale));
  return n.b.transpose(n.b.linear(n.b.transpose(x, order), matrix), order);
}

void importer::importResize(Node &n) {
  bool hasSizes = n.has(3) && !n.getItem(3).isEmpty();
  const Tensor *scales = hasSizes ? nullptr : n.getConstant(2);
  std::optional<Shape> sizes = hasSizes ? n.getExtents(3) : Shape();
  auto axes = n.getAxes(/*index=*/n.size(), n.getAllAxes());
  if (n.hasFailed())
    return;
  if (axes->size() != (hasSizes ? sizes->size() : scales->values.size()) ||
      n.getString("keep_aspect_ratio_policy", "stretch") != "stretch")
    return n.fail(
        "expected a size or scale for each axis, and the policy 'stretch'");

  Value x = n[0];
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    Extent size = n.getShape(0)[axis];
    if (hasSizes ? (*sizes)[index] == size : scales->values[index] == 1)
      continue;
    int64_t from = n.getFixed(size).value_or(1);
    double scale = hasSizes ? 0 : float(scales->values[index]);
    int64_t to = hasSizes
                     ? n.getFixed((*sizes)[index]).value_or(1)
                     : n.b.toExtent(float(scale * double(from))).getFactor();
    if (to < 1)
      n.fail("the result has no elements");
    if (n.hasFailed() || !n.canFold({from, to}))
      return;
    x = resizeAxis(n, x, axis, from, to,
                   hasSizes ? double(to) / double(from) : scale);
  }
  n.give(x);
}
