//===- WindowOps.cpp - Convolution and pooling ----------------------------===//
//
// The windows that slide over an image are one strided view of it. Convolution
// is then a linear, and pooling is elementwise work. Results are computed with
// their channels last, as the tokens of a transformer are; the transpose back
// is a view that the next op usually undoes.
//
//===----------------------------------------------------------------------===//

#include "Scalar.h"
#include "Selection.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::importer;

/// Up to this many taps, a window is unrolled into one elementwise op.
static constexpr int64_t kMaxUnrolledTaps = 49;

namespace {
/// The windows over an image.
class Windows {
public:
  /// Reads the node's strides, dilations and padding.
  Windows(Node &n, ArrayRef<int64_t> kernel);

  /// Pads `image`, [batch, channels, positions...]. Padding that only completes
  /// the last window in `ceil_mode` is `overhang`.
  void setImage(Value image, double padding, double overhang);

  int64_t getTapCount() const {
    return getElementCount(kernelShape).getFactor();
  }
  /// Returns [batch, windows..., channels], each window's element `tap`.
  Value getTap(int64_t tap) const;
  /// Returns [batch, windows..., groups, patch]. A patch lists its channels
  /// outermost or, if `isChannelLast`, innermost.
  Value getPatches(int64_t groups, bool isChannelLast) const;
  /// Returns true if the image's channels are adjacent in memory.
  bool isStoredChannelLast() const;

private:
  struct Axis {
    int64_t taps, stride, dilation, before, after, overhang, windows;
  };
  /// Returns the dimensions of the batch and the windows.
  SmallVector<Dimension> getPositions() const;

  Node &n;
  Shape kernelShape;
  SmallVector<Axis> axes;
  /// [batch, positions..., channels].
  Value padded;
};
} // namespace

static Value moveAxis(FoldingBuilder &b, Value tensor, int64_t from,
                      int64_t to) {
  if (!tensor)
    return nullptr;
  auto order = llvm::to_vector(llvm::seq(int64_t(getShape(tensor).size())));
  int64_t axis = normalizeAxis(from, tensor);
  llvm::erase(order, axis);
  order.insert(order.begin() + normalizeAxis(to, tensor), axis);
  return b.transpose(tensor, order);
}

Windows::Windows(Node &n, ArrayRef<int64_t> kernel)
    : n(n), kernelShape(kernel.begin(), kernel.end()) {
  size_t rank = kernel.size();
  SmallVector<int64_t> ones(rank, 1),
      strides = n.getInts("strides", ones),
      dilations = n.getInts("dilations", ones),
      pads = n.getInts("pads", SmallVector<int64_t>(2 * rank));
  auto isBelow = [](ArrayRef<int64_t> list, int64_t least) {
    return list.empty() || *llvm::min_element(list) < least;
  };
  if (n.getShape(0).size() != rank + 2 || strides.size() != rank ||
      dilations.size() != rank || pads.size() != 2 * rank ||
      isBelow(kernel, 1) || isBelow(strides, 1) || isBelow(dilations, 1) ||
      isBelow(pads, 0) || !n.canFold(kernel)) {
    n.fail("the kernel, strides, dilations and pads do not fit the input");
    return;
  }

  StringRef mode =
      n.getChoice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  bool roundsUp = n.getInt("ceil_mode", 0);
  if (mode == "VALID")
    llvm::fill(pads, 0);
  for (size_t index : llvm::seq(rank)) {
    Axis axis{kernel[index],
              strides[index],
              dilations[index],
              pads[index],
              pads[rank + index],
              0,
              0};
    int64_t size = n.getFixed(n.getShape(0)[2 + index]).value_or(1);
    int64_t reach = (axis.taps - 1) * axis.dilation + 1;
    if (mode.starts_with("SAME")) {
      int64_t total = (size - 1) / axis.stride * axis.stride + reach - size;
      // For pooling, ONNX's formula then crops the front. TensorFlow does not.
      if (total < -1 && n.proto.op_type() != "Conv")
        n.fail("ONNX and its runtimes disagree on where the windows start when "
               "auto_pad gives a negative padding; give the pads instead");
      total = std::max<int64_t>(total, 0);
      axis.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
      axis.after = total - axis.before;
    }
    int64_t room = axis.before + size + axis.after - reach;
    axis.windows = llvm::divideFloorSigned(room, axis.stride) + 1;
    if (roundsUp) {
      // The last window counts only if it starts before the image ends.
      int64_t last = llvm::divideCeilSigned(room, axis.stride);
      last -= last * axis.stride >= axis.before + size;
      if (mode == "VALID" && last >= axis.windows)
        n.fail("ONNX and its runtimes disagree on the size for ceil_mode with "
               "auto_pad; give the pads instead");
      axis.windows = last + 1;
      axis.overhang = std::max<int64_t>(last * axis.stride - room, 0);
    }
    if (axis.windows < 1)
      n.fail("the kernel is larger than the padded image");
    axes.push_back(axis);
  }
}

void Windows::setImage(Value image, double padding, double overhang) {
  padded = moveAxis(n.b, image, 1, -1);
  for (auto [index, axis] : llvm::enumerate(axes))
    padded = pad(n, padded, int64_t(index) + 1, axis.before, axis.after,
                 n.b.constant(padding));
  for (auto [index, axis] : llvm::enumerate(axes))
    padded = pad(n, padded, int64_t(index) + 1, 0, axis.overhang,
                 n.b.constant(overhang));
}

bool Windows::isStoredChannelLast() const {
  std::optional<Layout> layout = padded ? n.b.findLayout(padded) : std::nullopt;
  return layout && layout->getDimensions().back().getRunLength(2) == 2;
}

SmallVector<Dimension> Windows::getPositions() const {
  Shape shape = getShape(padded);
  SmallVector<Dimension> dimensions{Layout::getDense(shape)[0]};
  for (auto [index, axis] : llvm::enumerate(axes))
    dimensions.emplace_back(
        axis.windows,
        getElementCount(ArrayRef(shape).drop_front(index + 2)) * axis.stride);
  return dimensions;
}

Value Windows::getTap(int64_t tap) const {
  Value result = padded;
  for (size_t index = axes.size(); index-- > 0; tap /= axes[index].taps)
    result = n.b.slice(result, int64_t(index) + 1,
                       tap % axes[index].taps * axes[index].dilation,
                       axes[index].windows, axes[index].stride);
  return result;
}

Value Windows::getPatches(int64_t groups, bool isChannelLast) const {
  if (!padded)
    return nullptr;
  Shape shape = getShape(padded);
  Extent members = shape.back().divide(groups).value_or(1);
  Dimension patch(isChannelLast ? 1 : members, 1);
  for (auto [index, axis] : llvm::enumerate(axes))
    patch.append(
        Step{axis.taps, getElementCount(ArrayRef(shape).drop_front(index + 2)) *
                            axis.dilation});
  patch.append(Step{isChannelLast ? members : 1, 1});
  SmallVector<Dimension> dimensions = getPositions();
  dimensions.append({Dimension(groups, members), patch});
  return n.b.view(padded, Layout(dimensions));
}

/// Each channel has its own kernel: a sum of shifted images times weights.
static Value convolveDepthwise(Node &n, const Windows &windows) {
  int64_t taps = windows.getTapCount();
  Extent channels = n.getShape(1)[0];
  Value weights = n.b.transpose(n.b.reshape(n[1], {channels, taps}), {1, 0});
  // Adding 0 has the transpose stored, so that each tap is contiguous.
  weights = compute(n.b, weights, [](Scalars x) { return x[0] + 0; });
  SmallVector<Value> inputs;
  for (int64_t tap : llvm::seq(taps))
    inputs.append({windows.getTap(tap), n.b.slice(weights, 0, tap, 1)});
  return compute(n.b, inputs, [](Scalars x) {
    Scalar sum = x[0] * x[1];
    for (size_t index = 2; index < x.size(); index += 2)
      sum = sum + x[index] * x[index + 1];
    return sum;
  });
}

static Value convolve(Node &n, const Windows &windows, int64_t groups) {
  FoldingBuilder &b = n.b;
  bool isChannelLast = windows.isStoredChannelLast();
  Value patches = windows.getPatches(groups, isChannelLast);
  if (!patches)
    return nullptr;
  Shape shape = getShape(patches);
  Extent depth = shape.pop_back_val(), channels = n.getShape(1)[0];
  Value weights =
      b.reshape(isChannelLast ? moveAxis(b, n[1], 1, -1) : n[1],
                {groups, channels.divide(groups).value_or(1), depth});
  if (groups == 1) {
    shape.back() = depth;
    return b.linear(b.reshape(patches, shape),
                    b.transpose(b.reshape(weights, {channels, depth}), {1, 0}));
  }
  Extent rows = getElementCount(ArrayRef(shape).drop_back());
  Value products = b.matmul(
      b.transpose(b.reshape(patches, {rows, groups, depth}), {1, 0, 2}),
      weights, /*transposeRhs=*/true);
  shape.back() = channels;
  return b.reshape(b.transpose(products, {1, 0, 2}), shape);
}

static void importConv(Node &n) {
  Shape weight = n.getShape(1);
  int64_t groups = n.getInt("group", 1);
  if (!n[0] || !n[1] || weight.size() < 3 ||
      !n.getFixed(getElementCount(weight)) || groups < 1 || n.getRank(0) < 3 ||
      !n.getFixed(n.getShape(0)[1]) || n.getShape(0)[1] != weight[1] * groups)
    return n.fail("the weights " + toString(weight) + " do not fit the input " +
                  toString(n.getShape(0)));
  ArrayRef<int64_t> kernel =
      cast<ShapedType>(n[1].getType()).getShape().drop_front(2);
  if (ArrayRef<int64_t>(n.getInts("kernel_shape", kernel)) != kernel)
    return n.fail("kernel_shape differs from the weights " + toString(weight));
  Windows windows(n, kernel);
  if (n.hasFailed())
    return;
  windows.setImage(n[0], 0, 0);
  bool isDepthwise = groups > 1 && weight[0] == groups && weight[1] == 1 &&
                     windows.getTapCount() <= kMaxUnrolledTaps;
  Value result = isDepthwise ? convolveDepthwise(n, windows)
                             : convolve(n, windows, groups);
  n.give(moveAxis(n.b, n.has(2) ? add(n.b, result, n[2]) : result, -1, 1));
}

/// Returns [batch, windows..., channels], the sum or maximum of each window.
static Value pool(FoldingBuilder &b, const Windows &windows, Value image,
                  Reduction kind) {
  if (windows.getTapCount() > kMaxUnrolledTaps) {
    Value patches = windows.getPatches(getShape(image)[1].getFactor(), false);
    return patches ? b.reshape(b.reduce(patches, -1, kind),
                               ArrayRef<Extent>(getShape(patches)).drop_back())
                   : nullptr;
  }
  auto taps =
      llvm::map_to_vector(llvm::seq(windows.getTapCount()),
                          [&](int64_t tap) { return windows.getTap(tap); });
  return compute(b, taps, [&](Scalars x) {
    return llvm::accumulate(x.drop_front(), x[0], [&](Scalar lhs, Scalar rhs) {
      return kind == Reduction::Max ? max(lhs, rhs) : lhs + rhs;
    });
  });
}

static void importPool(Node &n) {
  Windows windows(n, n.getInts("kernel_shape"));
  if (!n.getNumbers(0) || n.hasFailed() || !n.getFixed(n.getShape(0)[1]))
    return;
  if (n.proto.op_type() == "MaxPool") {
    windows.setImage(n[0], -kInfinity, -kInfinity);
    return n.give(
        moveAxis(n.b, pool(n.b, windows, n[0], Reduction::Max), -1, 1));
  }
  windows.setImage(n[0], 0, 0);
  Value sums = pool(n.b, windows, n[0], Reduction::Sum);

  // Pooling an image of ones counts what each window covers.
  Shape shape = n.getShape(0);
  shape[0] = shape[1] = 1;
  Value ones = n.b.broadcast(n.b.constant(1.0), shape);
  windows.setImage(ones, n.getInt("count_include_pad", 0) != 0, 0);
  Value shares = compute(n.b, pool(n.b, windows, ones, Reduction::Sum),
                         [](Scalars x) { return x[0].with(1) / x[0]; });
  n.give(moveAxis(n.b, multiply(n.b, sums, shares), -1, 1));
}

void importer::addWindowOps(Handlers &ops) {
  ops["Resize"] = importResize;
  ops["Conv"] = importConv;
  ops["MaxPool"] = ops["AveragePool"] = importPool;
}
