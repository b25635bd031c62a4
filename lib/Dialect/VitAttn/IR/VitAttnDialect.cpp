//===- VitAttnDialect.cpp - The dialect and its attributes ----------------===//

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "Bytecode.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::vitattn;

#include "vitattn/Dialect/VitAttn/IR/VitAttnDialect.cpp.inc"
#include "vitattn/Dialect/VitAttn/IR/VitAttnEnums.cpp.inc"
#include "vitattn/Dialect/VitAttn/IR/VitAttnInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "vitattn/Dialect/VitAttn/IR/VitAttnAttrs.cpp.inc"

namespace {
/// Stands in for `Op` when it is registered. In the generic form, `<{...}>`,
/// MLIR would silently drop an attribute that the op does not have.
template <typename Op>
struct Strict : Op {
  using Op::Op;
  static TypeID resolveTypeID() { return TypeID::get<Op>(); }

  template <typename Properties>
  static LogicalResult
  setPropertiesFromAttr(Properties &properties, Attribute given,
                        function_ref<InFlightDiagnostic()> emitError) {
    if (auto entries = dyn_cast<DictionaryAttr>(given))
      for (NamedAttribute entry : entries)
        if (!llvm::is_contained(Op::getAttributeNames(),
                                entry.getName().strref()))
          return reportUnknownAttribute(emitError(), entry.getName(),
                                        Op::getAttributeNames());
    return Op::setPropertiesFromAttr(properties, given, emitError);
  }
};
} // namespace

void VitAttnDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "vitattn/Dialect/VitAttn/IR/VitAttnAttrs.cpp.inc"
      >();
  auto addStrictly = [&]<typename... Ops>() {
    addOperations<Strict<Ops>...>();
  };
  addStrictly.operator()<
#define GET_OP_LIST
#include "vitattn/Dialect/VitAttn/IR/VitAttnOps.cpp.inc"
      >();
  addInterfaces<BytecodeInterface>();
}

//===----------------------------------------------------------------------===//
// Tensor types
//===----------------------------------------------------------------------===//

bool vitattn::isArithmeticType(Type type) {
  return type.isF32() || type.isSignlessInteger(1);
}

bool vitattn::isElementType(Type type) {
  return isArithmeticType(type) || type.isF16() || type.isBF16() ||
         type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

int64_t vitattn::getElementBytes(Type type) {
  return llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

bool vitattn::isIdentifier(StringRef name) {
  return !name.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

std::string vitattn::toIdentifier(StringRef name) {
  std::string identifier = name.str();
  std::ranges::replace_if(identifier, std::not_fn(llvm::isAlnum), '_');
  return isIdentifier(identifier) ? identifier : "x" + identifier;
}

Attribute ExtentsAttr::parse(AsmParser &parser, Type) {
  Shape extents;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        FailureOr<Extent> extent = Extent::parse(parser);
        if (succeeded(extent))
          extents.push_back(*extent);
        return ParseResult(LogicalResult(extent));
      }))
    return {};
  return get(parser.getContext(), extents);
}

void ExtentsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getExtents(), printer.getStream());
  printer << '>';
}

LogicalResult ExtentsAttr::verifyEncoding(
    ArrayRef<int64_t> shape, Type,
    function_ref<InFlightDiagnostic()> emitError) const {
  size_t unknown = llvm::count(shape, ShapedType::kDynamic);
  if (unknown == 0 || getExtents().size() != unknown)
    return emitError() << "expected one extent for each '?', which makes "
                       << unknown << ", but got " << getExtents().size();
  for (const Extent &extent : getExtents())
    if (extent.isConstant())
      return emitError() << "expected a run-time extent, but got "
                         << extent.str() << "; write it in the shape instead";
  return success();
}

LogicalResult PackedAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t width) {
  if (width < 4 || width > 256 || width % 4 != 0)
    return emitError() << "expected a panel width of 4, 8, ... or 256, but got "
                       << width;
  return success();
}

int64_t vitattn::getPanelWidth(Value tensor) {
  auto packed = dyn_cast_if_present<PackedAttr>(
      cast<RankedTensorType>(tensor.getType()).getEncoding());
  return packed ? packed.getWidth() : 0;
}

//===----------------------------------------------------------------------===//
// Storage
//===----------------------------------------------------------------------===//

static constexpr StringLiteral kStorage = "vitattn.storage";

LogicalResult VitAttnDialect::verifyOperationAttribute(Operation *op,
                                                       NamedAttribute named) {
  if (named.getName() == kTargetAttrName) {
    if (isa<ModuleOp>(op) && isa<TargetAttrInterface>(named.getValue()))
      return success();
    return op->emitOpError() << "expected '" << kTargetAttrName
                             << "' on a module, as an #exec.cpu or #exec.gpu";
  }
  if (named.getName() != kStorage)
    return op->emitOpError() << "has unknown attribute " << named.getName();
  auto layouts = dyn_cast<ArrayAttr>(named.getValue());
  if (!isa<GraphOpInterface>(op) || isa<ViewOpInterface, ConcatOp>(op) ||
      !layouts || layouts.size() != op->getNumResults() ||
      !llvm::all_of(layouts, llvm::IsaPred<LayoutAttr>))
    return op->emitOpError() << "expected '" << kStorage << "' to hold one "
                             << "layout for each result of an op that computes";
  for (OpResult result : op->getResults()) {
    Shape shape = getShape(result);
    Layout storage = getStorage(result);
    if (storage.getShape() != shape ||
        !storage.isPermutationOf(getElementCount(shape)))
      return op->emitOpError()
             << "expected a storage that gives each element of "
             << toString(shape) << " its own place, without gaps, but got "
             << layouts[result.getResultNumber()];
  }
  return success();
}

bool vitattn::canReadThrough(OpOperand &use, const Layout &layout) {
  Operation *op = use.getOwner();
  ArrayRef<Dimension> dimensions = layout.getDimensions();
  if (isa<LinearOp, MatmulOp>(op) && use.getOperandNumber() == 0)
    return !dimensions.back().isSplit();
  auto attention = dyn_cast<AttentionOp>(op);
  if (attention && use == attention.getKeyMutable())
    return !dimensions.back().isSplit();
  if (attention && use == attention.getValueMutable())
    return !dimensions.end()[-2].isSplit();
  return true;
}

Layout vitattn::getStorage(OpResult result) {
  if (auto layouts = result.getOwner()->getAttrOfType<ArrayAttr>(kStorage))
    return cast<LayoutAttr>(layouts[result.getResultNumber()]).getValue();
  return Layout::getDense(getShape(result));
}

void vitattn::setStorage(OpResult result, const Layout &storage) {
  Operation *op = result.getOwner();
  SmallVector<Attribute> layouts;
  for (OpResult other : op->getResults())
    layouts.push_back(LayoutAttr::get(
        op->getContext(), other == result ? storage : getStorage(other)));
  op->setAttr(kStorage, ArrayAttr::get(op->getContext(), layouts));
}
