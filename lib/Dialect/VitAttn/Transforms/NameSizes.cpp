//===- NameSizes.cpp - Name and bind run-time sizes -----------------------===//
//
// Each `?` in an argument starts as an unknown of its own. The shape rules then
// run forward. Where one needs an unknown to equal something else, that is
// recorded as the unknown's value; those that remain get their final names.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::vitattn {
#define GEN_PASS_DEF_NAMESIZESPASS
#include "vitattn/Dialect/VitAttn/Transforms/Passes.h.inc"
} // namespace mlir::vitattn

using namespace mlir;
using namespace mlir::vitattn;

using Substitution = llvm::StringMap<Extent>;

static void setShape(Value tensor, ArrayRef<Extent> shape) {
  tensor.setType(getTensorType(shape, getElementTypeOrSelf(tensor)));
}

/// Replaces run-time sizes in every type and layout of `function`.
static void substitute(func::FuncOp function, const Substitution &values) {
  auto lookup = [&](StringRef name) -> std::optional<Extent> {
    auto found = values.find(name);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](RankedTensorType type) -> std::optional<Type> {
    if (!isa_and_present<ExtentsAttr>(type.getEncoding()))
      return type;
    Shape shape = getShape(type);
    for (Extent &extent : shape)
      extent = extent.substitute(lookup);
    return getTensorType(shape, type.getElementType());
  });
  replacer.addReplacement([&](LayoutAttr attr) {
    return LayoutAttr::get(attr.getContext(),
                           attr.getValue().substitute(lookup));
  });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

namespace {
class SizeNamer {
public:
  explicit SizeNamer(func::FuncOp function) : function(function) {}
  LogicalResult run();

private:
  void introduceUnknowns();
  LogicalResult propagate(GraphOpInterface op);
  void nameUnknowns();

  /// Returns the position in `unknowns` of an extent that is just an unknown.
  std::optional<size_t> findUnknown(const Extent &extent) const;

  func::FuncOp function;
  /// Each unknown and the name that it would like.
  SmallVector<std::pair<Extent, StringRef>> unknowns;
};
} // namespace

void SizeNamer::introduceUnknowns() {
  for (Value argument : function.getArguments()) {
    Shape shape = getShape(argument);
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      if (!extent.isUnnamed())
        continue;
      extent = Extent(StringAttr::get(function.getContext(),
                                      "size" + Twine(unknowns.size()) + "?"));
      unknowns.emplace_back(extent, axis == 0 ? "batch" : "tokens");
    }
    setShape(argument, shape);
  }
}

std::optional<size_t> SizeNamer::findUnknown(const Extent &extent) const {
  for (auto [index, unknown] : llvm::enumerate(unknowns))
    if (unknown.first == extent)
      return index;
  return std::nullopt;
}

LogicalResult SizeNamer::propagate(GraphOpInterface op) {
  // Solve one equation at a time, until the rule has nothing left to ask.
  while (true) {
    Substitution solved;
    auto unify = [&](Extent lhs, Extent rhs) {
      if (findUnknown(lhs) < findUnknown(rhs))
        std::swap(lhs, rhs);
      if (solved.empty() && findUnknown(lhs) && !rhs.isUnnamed() &&
          !rhs.divide(lhs))
        solved.try_emplace(lhs.getSymbols().front(), rhs);
      return !solved.empty();
    };
    ShapeChecker check(op, unify);
    FailureOr<Shapes> shapes = op.inferShapes(check);
    if (failed(shapes))
      return failure();
    if (!solved.empty()) {
      substitute(function, solved);
      continue;
    }
    for (auto [result, shape] : llvm::zip_equal(op->getResults(), *shapes)) {
      if (getElementCount(shape).isUnnamed())
        return op.emitOpError("has a '?' that no operand determines; name it "
                              "with #vitattn.extents");
      if (getElementCount(getShape(result)).isUnnamed())
        setShape(result, shape);
    }
    return success();
  }
}

void SizeNamer::nameUnknowns() {
  SmallVector<StringRef> taken = getSizeNames(function);
  Substitution names;
  for (const auto &[unknown, stem] : unknowns) {
    if (!llvm::is_contained(taken, unknown.getSymbols().front()))
      continue;
    std::string name = stem.str();
    for (int number = 2; llvm::is_contained(taken, name); ++number)
      name = (stem + Twine(number)).str();
    auto interned = StringAttr::get(function.getContext(), name);
    taken.push_back(interned);
    names.try_emplace(unknown.getSymbols().front(), interned);
  }
  substitute(function, names);
}

LogicalResult SizeNamer::run() {
  if (!llvm::is_contained(getSizeNames(function), "?"))
    return success();
  introduceUnknowns();
  for (auto op : function.getOps<GraphOpInterface>())
    if (failed(propagate(op)))
      return failure();
  nameUnknowns();
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
  return success();
}

LogicalResult vitattn::bindSizes(func::FuncOp function,
                                 ArrayRef<std::string> bindings) {
  SmallVector<StringRef> names = getSizeNames(function);
  Substitution values;
  for (StringRef binding : bindings) {
    auto [given, digits] = binding.rsplit('=');
    std::string name = toIdentifier(given);
    int64_t value = 0;
    if (digits.getAsInteger(10, value) || value < 1)
      return emitError(function.getLoc())
             << "expected a size as NAME=VALUE with a value of 1 or more, "
             << "but got '" << binding << "'";
    if (!llvm::is_contained(names, name))
      return emitError(function.getLoc())
             << "the model has no run-time size '" << name << "'; it has "
             << (names.empty() ? "none" : llvm::join(names, ", "));
    if (values.try_emplace(name, value).first->second != value)
      return emitError(function.getLoc())
             << "the size '" << name << "' is given two values; keep one";
  }
  if (!values.empty())
    substitute(function, values);
  return success();
}

namespace {
struct NameSizesPass : vitattn::impl::NameSizesPassBase<NameSizesPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(verifyGraph(function)) || failed(SizeNamer(function).run()) ||
        failed(bindSizes(function, *bind)) || failed(verifyGraph(function)))
      signalPassFailure();
  }
};
} // namespace
