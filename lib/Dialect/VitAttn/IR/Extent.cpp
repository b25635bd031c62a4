//===- Extent.cpp - Sizes that may depend on the call ---------------------===//

#include "vitattn/Dialect/VitAttn/IR/Extent.h"

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr StringLiteral kUnnamed = "?";

/// Low enough that the sum of two saturated values does not overflow.
static constexpr int64_t kSaturated = int64_t(1) << 61;

static int64_t saturate(int64_t value) {
  return std::clamp(value, -kSaturated, kSaturated);
}

static int64_t multiply(int64_t lhs, int64_t rhs) {
  int64_t overflowed = (lhs < 0) == (rhs < 0) ? kSaturated : -kSaturated;
  return saturate(llvm::checkedMul(lhs, rhs).value_or(overflowed));
}

//===----------------------------------------------------------------------===//
// Extent
//===----------------------------------------------------------------------===//

Extent Extent::getUnnamed() {
  Extent extent;
  extent.symbols.push_back(kUnnamed);
  return extent;
}

bool Extent::isUnnamed() const { return llvm::is_contained(symbols, kUnnamed); }

Extent Extent::withFactor(int64_t newFactor) const {
  Extent result(saturate(newFactor));
  if (newFactor != 0)
    result.symbols = symbols;
  return result;
}

Extent vitattn::operator*(const Extent &lhs, const Extent &rhs) {
  Extent product(multiply(lhs.factor, rhs.factor));
  if (product.factor != 0)
    std::ranges::merge(lhs.symbols, rhs.symbols,
                       std::back_inserter(product.symbols));
  return product;
}

std::optional<Extent> Extent::divide(const Extent &divisor) const {
  if (divisor.factor == 0 || factor % divisor.factor != 0 ||
      !std::ranges::includes(symbols, divisor.symbols))
    return std::nullopt;
  Extent quotient(factor / divisor.factor);
  std::ranges::set_difference(symbols, divisor.symbols,
                              std::back_inserter(quotient.symbols));
  return quotient;
}

Extent Extent::substitute(
    function_ref<std::optional<Extent>(StringRef)> lookup) const {
  Extent result(factor);
  for (StringRef symbol : symbols) {
    Extent kept;
    kept.symbols.push_back(symbol);
    result = result * lookup(symbol).value_or(kept);
  }
  return result;
}

int64_t Extent::estimate(int64_t size) const {
  return substitute([&](StringRef) { return size; }).factor;
}

FailureOr<Extent> Extent::parse(AsmParser &parser) {
  constexpr size_t kMaxSymbols = 64;
  Extent product;
  do {
    SMLoc loc = parser.getCurrentLocation();
    if (product.symbols.size() == kMaxSymbols)
      return parser.emitError(loc) << "expected a product of at most "
                                   << kMaxSymbols << " run-time sizes";
    StringRef name;
    int64_t constant = 0;
    if (succeeded(parser.parseOptionalKeyword(&name))) {
      if (!isIdentifier(name))
        return parser.emitError(loc)
               << "expected a size name of letters, digits and underscores, "
               << "but got '" << name << "'";
      product = product * Extent(parser.getBuilder().getStringAttr(name));
    } else if (parser.parseInteger(constant)) {
      return failure();
    } else if (constant < 0) {
      return parser.emitError(loc)
             << "expected a number that is not negative, but got " << constant;
    } else {
      product = product * constant;
    }
  } while (succeeded(parser.parseOptionalStar()));
  return product;
}

std::string Extent::str() const {
  if (isConstant())
    return std::to_string(factor);
  std::string names = llvm::join(symbols, " * ");
  return factor == 1 ? names : std::to_string(factor) + " * " + names;
}

llvm::hash_code vitattn::hash_value(const Extent &extent) {
  return llvm::hash_combine(extent.getFactor(), extent.getSymbols());
}

raw_ostream &vitattn::operator<<(raw_ostream &os, const Extent &extent) {
  return os << extent.str();
}

//===----------------------------------------------------------------------===//
// ExtentSum
//===----------------------------------------------------------------------===//

ExtentSum &ExtentSum::operator+=(const Extent &term) {
  auto *place = llvm::partition_point(terms, [&](const Extent &other) {
    return std::ranges::lexicographical_compare(other.getSymbols(),
                                                term.getSymbols());
  });
  if (place != terms.end() && place->getSymbols() == term.getSymbols())
    *place = place->withFactor(place->getFactor() + saturate(term.getFactor()));
  else
    place = terms.insert(place, term.withFactor(term.getFactor()));
  if (place->getFactor() == 0)
    terms.erase(place);
  return *this;
}

ExtentSum &ExtentSum::operator+=(const ExtentSum &other) {
  for (const Extent &term : other.terms)
    *this += term;
  return *this;
}

ExtentSum ExtentSum::operator*(const Extent &factor) const {
  ExtentSum product;
  for (const Extent &term : terms)
    product += term * factor;
  return product;
}

ExtentSum vitattn::getSizeOfParts(const Extent &length, int64_t partLength,
                                  int64_t partSize) {
  int64_t factor = length.getFactor();
  if (length.isConstant() || factor % partLength == 0)
    return length.withFactor(llvm::divideCeilSigned(factor, partLength)) *
           partSize;
  ExtentSum bound = length * llvm::divideCeilSigned(partSize, partLength);
  return bound += Extent(partSize);
}

ExtentSum &ExtentSum::operator-=(const Extent &term) {
  return *this += term * -1;
}

bool ExtentSum::isNonNegative() const {
  // A negative term is paid for by positive terms that have all of its
  // run-time sizes, since those are never smaller per unit. The terms with the
  // most sizes have the fewest possible payers, so they go first.
  SmallVector<Extent> balance(terms);
  llvm::stable_sort(balance, [](const Extent &lhs, const Extent &rhs) {
    return lhs.getSymbols().size() > rhs.getSymbols().size();
  });
  for (const Extent &debtor : balance) {
    int64_t debt = -debtor.getFactor();
    for (Extent &payer : balance) {
      if (debt <= 0 || payer.getFactor() <= 0 ||
          !std::ranges::includes(payer.getSymbols(), debtor.getSymbols()))
        continue;
      int64_t paid = std::min(debt, payer.getFactor());
      payer = payer.withFactor(payer.getFactor() - paid);
      debt -= paid;
    }
    if (debt > 0)
      return false;
  }
  return true;
}

ExtentSum ExtentSum::substitute(
    function_ref<std::optional<Extent>(StringRef)> lookup) const {
  ExtentSum result;
  for (const Extent &term : terms)
    result += term.substitute(lookup);
  return result;
}

int64_t ExtentSum::estimate(int64_t size) const {
  ExtentSum constant = substitute([&](StringRef) { return size; });
  return constant.isZero() ? 0 : constant.terms.front().getFactor();
}

FailureOr<ExtentSum> ExtentSum::parse(AsmParser &parser) {
  ExtentSum sum;
  do {
    FailureOr<Extent> term = Extent::parse(parser);
    if (failed(term))
      return failure();
    sum += *term;
  } while (succeeded(parser.parseOptionalPlus()));
  return sum;
}

std::string ExtentSum::str() const {
  if (isZero())
    return "0";
  return llvm::join(llvm::map_range(terms, std::mem_fn(&Extent::str)), " + ");
}

llvm::hash_code vitattn::hash_value(const ExtentSum &sum) {
  return llvm::hash_value(sum.getTerms());
}

raw_ostream &vitattn::operator<<(raw_ostream &os, const ExtentSum &sum) {
  return os << sum.str();
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Shape vitattn::getShape(Type tensorType) {
  auto type = cast<RankedTensorType>(tensorType);
  ArrayRef<Extent> names;
  if (auto encoding = dyn_cast_if_present<ExtentsAttr>(type.getEncoding()))
    names = encoding.getExtents();

  Shape shape;
  for (int64_t size : type.getShape()) {
    if (ShapedType::isStatic(size))
      shape.push_back(size);
    else
      shape.push_back(names.empty() ? Extent::getUnnamed()
                                    : names.consume_front());
  }
  return shape;
}

RankedTensorType vitattn::getTensorType(ArrayRef<Extent> shape,
                                        Type elementType) {
  SmallVector<int64_t> sizes;
  Shape names;
  for (const Extent &extent : shape) {
    sizes.push_back(extent.isConstant() ? extent.getFactor()
                                        : ShapedType::kDynamic);
    if (!extent.isConstant())
      names.push_back(extent);
  }
  Attribute encoding;
  if (!names.empty() && !getElementCount(names).isUnnamed())
    encoding = ExtentsAttr::get(elementType.getContext(), names);
  return RankedTensorType::get(sizes, elementType, encoding);
}

Extent vitattn::getElementCount(ArrayRef<Extent> shape) {
  return llvm::accumulate(shape, Extent(1), std::multiplies<>());
}

std::string vitattn::toString(ArrayRef<Extent> shape) {
  return "[" +
         llvm::join(llvm::map_range(shape, std::mem_fn(&Extent::str)), ", ") +
         "]";
}
