//===- Layout.cpp - Strided views with split dimensions -------------------===//

#include "vitattn/Dialect/VitAttn/IR/Layout.h"

#include "mlir/IR/OpImplementation.h"

#include <numeric>

using namespace mlir;
using namespace mlir::vitattn;

//===----------------------------------------------------------------------===//
// Dimension
//===----------------------------------------------------------------------===//

void Dimension::append(const Step &inner) {
  if (inner.size == 1)
    return;
  if (!steps.empty() && steps.back().stride == inner.size * inner.stride)
    steps.back() = {steps.back().size * inner.size, inner.stride};
  else
    steps.push_back(inner);
}

void Dimension::append(const Dimension &inner) {
  for (const Step &step : inner.steps)
    append(step);
}

Extent Dimension::getSize() const {
  Extent size;
  for (const Step &step : steps)
    size = size * step.size;
  return size;
}

bool Dimension::isUniform() const {
  return llvm::all_of(steps, [](const Step &step) { return step.stride == 0; });
}

int64_t Dimension::getRunLength(int64_t limit) const {
  if (steps.empty())
    return limit;
  if (steps.back().stride != 1)
    return 1;
  return isSplit() ? std::gcd(steps.back().size.getFactor(), limit) : limit;
}

std::vector<int64_t> vitattn::listOffsets(const Dimension &dimension) {
  std::vector<int64_t> offsets{0};
  for (const Step &step : llvm::reverse(dimension.getSteps())) {
    size_t inner = offsets.size();
    offsets.resize(inner * step.size.getFactor());
    for (size_t index = inner; index < offsets.size(); ++index)
      offsets[index] = offsets[index - inner] + step.stride.getFactor();
  }
  return offsets;
}

//===----------------------------------------------------------------------===//
// Layout
//===----------------------------------------------------------------------===//

Layout Layout::getDense(ArrayRef<Extent> shape) {
  Layout layout;
  for (auto [axis, size] : llvm::enumerate(shape))
    layout.dimensions.emplace_back(size,
                                   getElementCount(shape.drop_front(axis + 1)));
  return layout;
}

Shape Layout::getShape() const {
  return llvm::map_to_vector<4>(dimensions, std::mem_fn(&Dimension::getSize));
}

bool Layout::fitsIn(const Extent &count) const {
  ExtentSum room(count);
  room -= 1;
  for (const Extent &term : offset.getTerms())
    room -= term;
  for (const Dimension &dimension : dimensions) {
    for (const Step &step : dimension.getSteps()) {
      // Past any tensor, the span may have saturated, and would then cancel.
      Extent span = step.size * step.stride;
      if (span.getFactor() > int64_t(1) << 60)
        return false;
      room -= span;
      room += step.stride;
    }
  }
  return room.isNonNegative();
}

std::optional<Layout> Layout::invertPermutation(ArrayRef<Extent> shape) const {
  if (!offset.isZero() || getElementCount(getShape()) != getElementCount(shape))
    return std::nullopt;
  return invert(shape);
}

Layout Layout::transpose(ArrayRef<int64_t> permutation) const {
  Layout result({}, offset);
  for (int64_t axis : permutation)
    result.dimensions.push_back(dimensions[axis]);
  return result;
}

Layout Layout::transposeMatrices() const {
  Layout result = *this;
  std::swap(result.dimensions.end()[-2], result.dimensions.end()[-1]);
  return result;
}

Layout Layout::broadcast(ArrayRef<Extent> shape) const {
  Layout result = *this;
  result.dimensions.insert(result.dimensions.begin(),
                           shape.size() - dimensions.size(), Dimension());
  for (auto [dimension, size] : llvm::zip_equal(result.dimensions, shape))
    if (dimension.getSteps().empty())
      dimension = Dimension(size, 0);
  return result;
}

Layout Layout::slice(int64_t axis, int64_t start, const Extent &size,
                     int64_t step) const {
  assert(!dimensions[axis].isSplit() && "slice a dense layout, then compose");
  Layout result = *this;
  for (const Step &whole : dimensions[axis].getSteps()) {
    result.offset += whole.stride * start;
    result.dimensions[axis] = Dimension(size, whole.stride * step);
  }
  return result;
}

Dimension Layout::join(int64_t begin, int64_t end) const {
  Dimension joined;
  for (const Dimension &dimension : getDimensions().slice(begin, end - begin))
    joined.append(dimension);
  return joined;
}

Layout Layout::asMatrices(int64_t firstRow, int64_t firstColumn) const {
  return Layout({join(0, firstRow), join(firstRow, firstColumn),
                 join(firstColumn, getRank())},
                offset);
}

namespace {
/// One step of a storage, seen as a digit of the row-major position.
struct Digit {
  Step step;
  /// The digit's place value.
  Extent weight;
  /// How much more the digit can take before it would carry.
  ExtentSum room;
};
} // namespace

// A row-major position is a number in the mixed radix of the storage's steps.
// Each step of the view adds to one digit of that number, or is cut into parts
// that do. If no digit can ever carry, the position in the storage is linear
// in the view's digits, which is a strided layout again.
std::optional<Layout> Layout::compose(const Layout &storage) const {
  Dimension flat = storage.join(0, storage.getRank());
  SmallVector<Digit> digits;
  Extent weight;
  for (const Step &step : llvm::reverse(flat.getSteps())) {
    ExtentSum room(step.size);
    room -= 1;
    digits.insert(digits.begin(), {step, weight, room});
    weight = weight * step.size;
  }
  if (digits.empty())
    digits.push_back({{1, 0}, 1, {}});

  Layout result({}, storage.offset);
  for (Extent rest : offset.getTerms()) {
    for (Digit &digit : digits) {
      int64_t remainder = rest.getFactor() % digit.weight.getFactor();
      if (std::optional<Extent> value =
              rest.withFactor(rest.getFactor() - remainder)
                  .divide(digit.weight)) {
        digit.room -= *value;
        result.offset += *value * digit.step.stride;
        rest = rest.withFactor(remainder);
      }
    }
  }

  auto place = [&](Step step, Dimension &into) {
    SmallVector<Step> innerFirst;
    while (step.size != 1) {
      // The last digit has weight 1, so some digit always divides the stride.
      Digit &digit = *llvm::find_if(digits, [&](const Digit &candidate) {
        return step.stride.divide(candidate.weight).has_value();
      });
      Extent amount = step.stride.divide(digit.weight).value_or(0);
      Extent part = step.size, rest;
      if (std::optional<Extent> fitting = digit.step.size.divide(amount)) {
        std::optional<Extent> outer = step.size.divide(*fitting);
        if (outer && *fitting != 1) {
          part = *fitting;
          rest = *outer;
        }
      }
      digit.room -= part * amount;
      digit.room += amount;
      innerFirst.push_back({part, amount * digit.step.stride});
      step = {rest, step.stride * part};
    }
    for (const Step &part : llvm::reverse(innerFirst))
      into.append(part);
  };
  for (const Dimension &dimension : dimensions) {
    Dimension &composed = result.dimensions.emplace_back();
    for (const Step &step : dimension.getSteps())
      place(step, composed);
  }

  // The outermost digit cannot carry, because the view is in bounds.
  for (const Digit &digit : llvm::drop_begin(digits))
    if (!digit.room.isNonNegative())
      return std::nullopt;
  return result;
}

std::optional<Layout> Layout::invert(ArrayRef<Extent> shape) const {
  // Pair each step with the stride that it has once the view is contiguous.
  Dimension flat = join(0, getRank());
  SmallVector<std::pair<Step, Extent>> moves;
  Extent nextStride;
  for (const Step &step : llvm::reverse(flat.getSteps())) {
    moves.emplace_back(step, nextStride);
    nextStride = nextStride * step.size;
  }
  llvm::stable_sort(moves, llvm::on_first([](const Step &lhs, const Step &rhs) {
                      return lhs.stride.estimate(2) < rhs.stride.estimate(2);
                    }));
  moves.push_back({{1, getElementCount(shape)}, 0});

  // Walk outward through the source. What the view skips is stored outermost.
  SmallVector<Step> innerFirst;
  Extent covered;
  for (const auto &[step, newStride] : moves) {
    std::optional<Extent> skipped = step.stride.divide(covered);
    if (!skipped || *skipped == 0)
      return std::nullopt;
    innerFirst.push_back({*skipped, nextStride});
    innerFirst.push_back({step.size, newStride});
    nextStride = nextStride * *skipped;
    covered = step.size * step.stride;
  }
  Dimension inverse;
  for (const Step &step : llvm::reverse(innerFirst))
    inverse.append(step);
  return getDense(shape).compose(Layout(inverse));
}

Layout Layout::substitute(
    function_ref<std::optional<Extent>(StringRef)> lookup) const {
  Layout result({}, offset.substitute(lookup));
  for (const Dimension &dimension : dimensions) {
    Dimension &substituted = result.dimensions.emplace_back();
    for (const Step &step : dimension.getSteps())
      substituted.append(
          Step{step.size.substitute(lookup), step.stride.substitute(lookup)});
  }
  return result;
}

llvm::hash_code vitattn::hash_value(const Layout &layout) {
  llvm::hash_code hash =
      llvm::hash_combine(layout.getRank(), layout.getOffset());
  for (const Dimension &dimension : layout.getDimensions())
    for (const Step &step : dimension.getSteps())
      hash = llvm::hash_combine(hash, step.size, step.stride);
  return hash;
}

//===----------------------------------------------------------------------===//
// Syntax
//
//   layout    ::= `[` dimension (`,` dimension)* `]` (`+` extent-sum)?
//   dimension ::= step | `(` step (`,` step)* `)`
//   step      ::= extent `:` extent | `1`
//===----------------------------------------------------------------------===//

static ParseResult parseStep(AsmParser &parser, Dimension &into) {
  FailureOr<Extent> size = Extent::parse(parser);
  if (failed(size))
    return failure();
  if (*size == 0)
    return parser.emitError(parser.getCurrentLocation(),
                            "expected a size of at least 1, but got 0");
  if (failed(parser.parseOptionalColon()))
    return *size == 1 ? ParseResult(success()) : parser.parseColon();
  FailureOr<Extent> stride = Extent::parse(parser);
  if (succeeded(stride))
    into.append(Step{*size, *stride});
  return LogicalResult(stride);
}

FailureOr<Layout> Layout::parse(AsmParser &parser) {
  Layout layout;
  auto parseDimension = [&]() -> ParseResult {
    Dimension &dimension = layout.dimensions.emplace_back();
    auto parseOne = [&] { return parseStep(parser, dimension); };
    if (failed(parser.parseOptionalLParen()))
      return parseOne();
    return failure(parser.parseCommaSeparatedList(parseOne) ||
                   parser.parseRParen());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     parseDimension))
    return failure();
  if (succeeded(parser.parseOptionalPlus())) {
    FailureOr<ExtentSum> offset = ExtentSum::parse(parser);
    if (failed(offset))
      return failure();
    layout.offset = *offset;
  }
  return layout;
}

raw_ostream &vitattn::operator<<(raw_ostream &os, const Layout &layout) {
  os << '[';
  llvm::interleaveComma(layout.getDimensions(), os, [&](const Dimension &dim) {
    os << (dim.getSteps().empty() ? "1" : "") << (dim.isSplit() ? "(" : "");
    llvm::interleaveComma(dim.getSteps(), os, [&](const Step &step) {
      os << step.size << ':' << step.stride;
    });
    os << (dim.isSplit() ? ")" : "");
  });
  os << ']';
  if (!layout.getOffset().isZero())
    os << " + " << layout.getOffset();
  return os;
}
