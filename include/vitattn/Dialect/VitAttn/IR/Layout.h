//===- Layout.h - Strided views with split dimensions -----------*- C++ -*-===//

#ifndef VITATTN_DIALECT_VITATTN_IR_LAYOUT_H
#define VITATTN_DIALECT_VITATTN_IR_LAYOUT_H

#include "vitattn/Dialect/VitAttn/IR/Extent.h"

#include <vector>

namespace mlir::vitattn {

/// `size` elements that lie `stride` elements apart.
struct Step {
  Extent size;
  Extent stride;

  bool operator==(const Step &) const = default;
};

/// One dimension of a layout. An index is written in the mixed radix of the
/// steps' sizes, outermost first, and each digit moves by its step's stride.
/// No step has size 1, and no two neighbours could be one step.
class Dimension {
public:
  Dimension() = default;
  Dimension(const Extent &size, const Extent &stride) {
    append(Step{size, stride});
  }

  /// Adds a step, or a dimension's steps, inside the present ones.
  void append(const Step &inner);
  void append(const Dimension &inner);

  ArrayRef<Step> getSteps() const { return steps; }
  Extent getSize() const;
  /// Returns true if an offset takes more than one multiplication.
  bool isSplit() const { return steps.size() > 1; }
  /// Returns true if every index reaches the same element.
  bool isUniform() const;
  /// Returns the largest power of two up to `limit` such that each aligned
  /// group of that many indices is adjacent in memory.
  int64_t getRunLength(int64_t limit) const;

  bool operator==(const Dimension &) const = default;

private:
  SmallVector<Step, 1> steps;
};

/// Returns the offset of each index of a constant `dimension`, in order.
std::vector<int64_t> listOffsets(const Dimension &dimension);

/// Maps the indices of a tensor to positions in a flat array.
class Layout {
public:
  Layout() = default;
  Layout(ArrayRef<Dimension> dimensions, ExtentSum offset = {})
      : dimensions(dimensions), offset(std::move(offset)) {}

  /// The row-major layout of `shape`.
  static Layout getDense(ArrayRef<Extent> shape);

  ArrayRef<Dimension> getDimensions() const { return dimensions; }
  const Dimension &operator[](size_t axis) const { return dimensions[axis]; }
  int64_t getRank() const { return llvm::size(dimensions); }
  const ExtentSum &getOffset() const { return offset; }
  Shape getShape() const;

  /// Returns true for a row-major layout that starts at position 0.
  bool isDense() const { return *this == getDense(getShape()); }
  /// Returns true only if every position is below `count`.
  bool fitsIn(const Extent &count) const;
  /// Returns true if each position below `count` is reached exactly once.
  bool isPermutationOf(const Extent &count) const {
    return invertPermutation(count).has_value();
  }

  /// Dimension `i` of the result is dimension `permutation[i]` of this layout.
  Layout transpose(ArrayRef<int64_t> permutation) const;
  /// Exchanges the last two dimensions.
  Layout transposeMatrices() const;
  /// Repeats the elements to fill `shape`, aligning the last dimensions.
  Layout broadcast(ArrayRef<Extent> shape) const;
  /// Keeps `size` indices of `axis`, which must not be split.
  Layout slice(int64_t axis, int64_t start, const Extent &size,
               int64_t step = 1) const;
  /// Joins dimensions [begin, end) into one, which has size 1 if there are
  /// none.
  Dimension join(int64_t begin, int64_t end) const;
  /// Joins the dimensions into three: batch, rows and columns.
  Layout asMatrices(int64_t firstRow, int64_t firstColumn) const;

  /// Takes this layout as a view of a row-major tensor, and returns the same
  /// view when that tensor is really stored as `storage`. Fails if the result
  /// has no strided form.
  std::optional<Layout> compose(const Layout &storage) const;

  /// Takes this layout as a view of a row-major tensor of `shape`, and returns
  /// a storage for that tensor in which the view's elements are contiguous and
  /// in order. For a view that is a permutation, this is its inverse.
  std::optional<Layout> invert(ArrayRef<Extent> shape) const;
  /// The same, only for a view that reaches each element exactly once.
  std::optional<Layout> invertPermutation(ArrayRef<Extent> shape) const;

  Layout
  substitute(function_ref<std::optional<Extent>(StringRef)> lookup) const;

  bool operator==(const Layout &) const = default;

  static FailureOr<Layout> parse(AsmParser &parser);

private:
  SmallVector<Dimension, 0> dimensions;
  ExtentSum offset;
};

llvm::hash_code hash_value(const Layout &layout);
raw_ostream &operator<<(raw_ostream &os, const Layout &layout);

} // namespace mlir::vitattn

#endif // VITATTN_DIALECT_VITATTN_IR_LAYOUT_H
