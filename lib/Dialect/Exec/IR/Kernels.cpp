//===- Kernels.cpp - The kernels of the exec dialect ----------------------===//

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include <numeric>

#include "vitattn/Dialect/Exec/IR/ExecInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecOps.cpp.inc"

using namespace mlir;
using namespace mlir::vitattn;

SmallVector<Attribute> exec::KernelOpInterface::getStorages() {
  if (ArrayAttr storage = getStorageAttr())
    return llvm::to_vector(storage);
  return llvm::map_to_vector(getValueTypes(), [](Type type) -> Attribute {
    return TypeAttr::get(type);
  });
}

SmallVector<Type> exec::KernelOpInterface::getStorageTypes() {
  return llvm::map_to_vector(getStorages(), [](Attribute storage) {
    auto format = dyn_cast<FormatAttr>(storage);
    return format ? format.getEntry() : cast<TypeAttr>(storage).getValue();
  });
}

exec::FormatAttr exec::KernelOpInterface::getStorageFormat(size_t index) {
  ArrayAttr storage = getStorageAttr();
  return storage && index < storage.size()
             ? dyn_cast<FormatAttr>(storage[index])
             : nullptr;
}

void exec::KernelOpInterface::setStorageFormat(size_t index,
                                               FormatAttr format) {
  SmallVector<Attribute> storages = getStorages();
  storages[index] = format;
  setStorageAttr(ArrayAttr::get(getContext(), storages));
}

exec::FormatAttr exec::getFactorFormat(Operation *kernel) {
  if (auto layer = dyn_cast<LayerOp>(kernel))
    kernel = &layer.getBody().front().front();
  auto format = kernel->getAttrOfType<FormatAttr>("format");
  return format ? format
                : FormatAttr::get(Float32Type::get(kernel->getContext()));
}

exec::FormatAttr exec::getResultFormat(KernelOpInterface kernel) {
  ArrayAttr storage = kernel.getStorageAttr();
  return storage ? kernel.getStorageFormat(storage.size() - 1) : nullptr;
}

int64_t exec::getColumnUnit(KernelOpInterface kernel, int64_t tileColumns) {
  FormatAttr format = getResultFormat(kernel);
  if (!isa<MatmulOp>(kernel) || !format || !format.isInteger())
    return tileColumns;
  int64_t width = kernel.getLayouts().back().getShape().back().getFactor();
  return std::min(std::lcm(tileColumns, format.getBlock()),
                  int64_t(llvm::alignTo(width, tileColumns)));
}

ArrayAttr exec::getLayoutsAttr(MLIRContext *context, ArrayRef<Layout> layouts) {
  return ArrayAttr::get(
      context,
      llvm::map_to_vector(layouts, [&](const Layout &layout) -> Attribute {
        return LayoutAttr::get(context, layout);
      }));
}

/// Returns f32 for each buffer, except for those from `firstExtra` on that the
/// body reads after one value of the kernel's own.
static SmallVector<Type> getFusedTypes(exec::KernelOpInterface kernel,
                                       size_t firstExtra) {
  SmallVector<Type> types(kernel.getLayouts().size(),
                          Float32Type::get(kernel.getContext()));
  Region &body = kernel->getRegion(0);
  if (!body.empty())
    for (auto [type, argument] :
         llvm::zip(llvm::drop_begin(types, firstExtra),
                   llvm::drop_begin(body.getArgumentTypes())))
      type = argument;
  return types;
}

LogicalResult exec::verifyStorage(KernelOpInterface kernel) {
  auto fits = [](Attribute storage, Type value) {
    auto plain = dyn_cast<TypeAttr>(storage);
    if (!plain)
      return value.isF32();
    return plain.getValue() == value ||
           (value.isF32() && plain.getValue().isFloat(16));
  };
  if (!llvm::equal(kernel.getStorages(), kernel.getValueTypes(), fits))
    return kernel.emitOpError(
        "expected a storage for each buffer: its own type, "
        "or for f32 a 16-bit float or a format");
  return success();
}

static void appendLayouts(SmallVector<Layout> &layouts, ArrayAttr attrs) {
  for (auto attr : attrs.getAsRange<LayoutAttr>())
    layouts.push_back(attr.getValue());
}

namespace {
/// Checks a kernel's operands in turn. Each is a batch of matrices, and all
/// have the same batch.
class OperandChecker {
public:
  explicit OperandChecker(exec::KernelOpInterface kernel)
      : check(kernel), layouts(kernel.getLayouts()) {}

  /// Must succeed before any layout's dimensions are read.
  LogicalResult ranks() {
    for (auto [index, layout] : llvm::enumerate(layouts))
      if (failed(check.equal(layout.getRank(), 3,
                             "the rank of layout #" + Twine(index))))
        return failure();
    return success();
  }

  LogicalResult shape(const Twine &name, const Layout &layout,
                      const Dimension &rows, const Dimension &columns) {
    return check.equal(layout.getShape(),
                       {layouts.front()[exec::Batch].getSize(), rows.getSize(),
                        columns.getSize()},
                       name);
  }
  /// Checks operands that have an element for each of `rows` by `columns`.
  LogicalResult shapes(const Twine &name, ArrayRef<Layout> all,
                       const Dimension &rows, const Dimension &columns) {
    return success(llvm::all_of(all, [&](const Layout &layout) {
      return succeeded(shape(name, layout, rows, columns));
    }));
  }
  /// Checks that all operands have the first one's shape.
  LogicalResult allAlike() {
    return failure(
        failed(ranks()) ||
        failed(shapes("each operand", layouts, layouts.front()[exec::Rows],
                      layouts.front()[exec::Columns])));
  }
  /// An inner loop cannot walk a split dimension.
  LogicalResult unsplit(const Twine &name, const Dimension &dimension) {
    if (dimension.isSplit())
      return check.expected(name)
             << "have one stride, since a product sums over them";
    return success();
  }

  ShapeChecker check;
  SmallVector<Layout> layouts;
};
} // namespace

/// Checks a body that maps an f32 value and `extras` further elements to f32.
static LogicalResult verifyFusedBody(exec::KernelOpInterface kernel,
                                     size_t extras) {
  Region &body = kernel->getRegion(0);
  Type f32 = Float32Type::get(body.getContext());
  SmallVector<Type> types(extras + 1, f32);
  for (auto [type, argument] : llvm::zip(types, body.getArguments()))
    if (argument.getArgNumber() > 0 && isElementType(argument.getType()))
      type = argument.getType();
  return failure(failed(verifyScalarRegion(body, types, f32)) ||
                 failed(verifyStorage(kernel)));
}

SmallVector<Layout> exec::MatmulOp::getLayouts() {
  SmallVector<Layout> layouts{getLhs(), getRhs()};
  appendLayouts(layouts, getExtras());
  layouts.push_back(getResult());
  return layouts;
}

ExtentSum exec::MatmulOp::getFlops() {
  return getElementCount(getLhs().getShape()) * getRhs()[Columns].getSize() * 2;
}

SmallVector<Type> exec::MatmulOp::getValueTypes() {
  return getFusedTypes(*this, 2);
}

bool exec::MatmulOp::needsSlabs(FormatAttr result, int64_t cacheBytes) {
  Shape weights = getRhs().getShape();
  int64_t entries = weights[Rows].getFactor() *
                    std::min(weights[Columns].getFactor(), result.getBlock());
  return entries * getFactorFormat(*this).getEntryBits() / 8 > cacheBytes / 2;
}

LogicalResult exec::MatmulOp::verifyRegions() {
  if (failed(verifyFusedBody(*this, getExtras().size())))
    return failure();
  if (getPacked() && getSchedule() &&
      getPacked()->getWidth() != getSchedule()->getTileColumns())
    return emitOpError() << "expected panels as wide as the tile, which is "
                         << getSchedule()->getTileColumns() << ", but got "
                         << getPacked()->getWidth();
  if (CPUScheduleAttr schedule = getScheduleAttr();
      schedule && schedule.getTaskColumns() %
                          getColumnUnit(*this, schedule.getTileColumns()) !=
                      0)
    return emitOpError(
        "expected a task of whole blocks of the result's format");
  OperandChecker operands(*this);
  if (failed(operands.ranks()))
    return failure();
  Layout lhs = getLhs(), rhs = getRhs();
  return failure(
      failed(operands.shape("the right operand", rhs, lhs[Columns],
                            rhs[Columns])) ||
      failed(operands.shapes("the result and each extra",
                             ArrayRef(operands.layouts).drop_front(2),
                             lhs[Rows], rhs[Columns])) ||
      failed(operands.unsplit("the left operand's columns", lhs[Columns])) ||
      (getLinear() && failed(operands.check.equal(lhs[Batch].getSize(), 1,
                                                  "a linear's batch"))));
}

SmallVector<Layout> exec::AttentionOp::getLayouts() {
  SmallVector<Layout> layouts{getQuery(), getKey(), getValue()};
  appendLayouts(layouts, getExtras());
  if (getQuantizedHeads())
    layouts.push_back(Layout::getDense(getKey().getShape()));
  layouts.push_back(getOutput());
  if (getWeightsAttr())
    layouts.push_back(getWeightsAttr().getValue());
  return layouts;
}

int64_t exec::AttentionOp::getResultCount() { return getWeightsAttr() ? 2 : 1; }

ExtentSum exec::AttentionOp::getFlops() {
  Extent perElement = getKey()[Rows].getSize() * 2;
  ExtentSum flops = getElementCount(getQuery().getShape()) * perElement;
  return flops += getElementCount(getOutput().getShape()) * perElement;
}

SmallVector<Type> exec::AttentionOp::getValueTypes() {
  return getFusedTypes(*this, 3);
}

int64_t exec::AttentionOp::getKeyUnit(int64_t lanes, int64_t tileRows) {
  return std::lcm(2 * tileRows, getFormat() ? kKeyVectors * lanes : kRowGroup);
}

LogicalResult exec::AttentionOp::verifyRegions() {
  if (CPUScheduleAttr schedule = getScheduleAttr()) {
    int64_t unit = getKeyUnit(schedule.getLanes(), schedule.getTileRows());
    if (schedule.getTaskRows() % unit != 0)
      return emitOpError() << "expected blocks of keys that are a multiple of "
                           << unit << ", but got " << schedule.getTaskRows();
    if (getFactorFormat(*this).hasBytes() &&
        schedule.getTaskRows() > kMaxKeysInBytes)
      return emitOpError() << "expected blocks of at most " << kMaxKeysInBytes
                           << " keys in bytes, but got "
                           << schedule.getTaskRows();
  }
  OperandChecker operands(*this);
  if (failed(operands.ranks()))
    return failure();
  Layout query = getQuery(), key = getKey(), value = getValue();
  SmallVector<Layout> likeScores;
  appendLayouts(likeScores, getExtras());
  if (getWeightsAttr())
    likeScores.push_back(getWeightsAttr().getValue());
  return failure(
      failed(operands.shape("the keys", key, key[Rows], query[Columns])) ||
      failed(operands.shape("the values", value, key[Rows], value[Columns])) ||
      failed(operands.shape("the output", getOutput(), query[Rows],
                            value[Columns])) ||
      failed(operands.shapes("the weights and each extra", likeScores,
                             query[Rows], key[Rows])) ||
      failed(operands.unsplit("the keys' columns", key[Columns])) ||
      failed(operands.unsplit("the values' rows", value[Rows])) ||
      failed(verifyFusedBody(*this, getExtras().size())));
}

SmallVector<Layout> exec::SoftmaxOp::getLayouts() {
  return {getInput(), getResult()};
}

SmallVector<Type> exec::SoftmaxOp::getValueTypes() {
  return getFusedTypes(*this, 1);
}

LogicalResult exec::SoftmaxOp::verifyRegions() {
  if (!getBody().empty())
    return emitOpError("expected no body");
  return failure(failed(OperandChecker(*this).allAlike()) ||
                 failed(verifyStorage(*this)));
}

SmallVector<Layout> exec::LayerNormOp::getLayouts() {
  SmallVector<Layout> layouts{getInput()};
  appendLayouts(layouts, getExtras());
  layouts.push_back(getResult());
  return layouts;
}

SmallVector<Type> exec::LayerNormOp::getValueTypes() {
  return getFusedTypes(*this, 1);
}

LogicalResult exec::LayerNormOp::verifyRegions() {
  return failure(failed(OperandChecker(*this).allAlike()) ||
                 failed(verifyFusedBody(*this, getExtras().size())));
}

SmallVector<Layout> exec::ReduceOp::getLayouts() {
  return {getInput(), getResult()};
}

SmallVector<Type> exec::ReduceOp::getValueTypes() {
  return getFusedTypes(*this, 1);
}

LogicalResult exec::ReduceOp::verifyRegions() {
  OperandChecker operands(*this);
  return failure(failed(operands.ranks()) ||
                 failed(operands.shape("the result", getResult(), Dimension(),
                                       getInput()[Columns])) ||
                 failed(verifyFusedBody(*this, 0)));
}

SmallVector<Layout> exec::MapOp::getLayouts() {
  SmallVector<Layout> layouts;
  appendLayouts(layouts, getInputs());
  layouts.push_back(getResult());
  return layouts;
}

SmallVector<Type> exec::MapOp::getValueTypes() {
  auto types = llvm::to_vector(getBody().getArgumentTypes());
  types.push_back(getBody().front().back().getOperand(0).getType());
  return types;
}

LogicalResult exec::MapOp::verifyRegions() {
  Region &body = getBody();
  if (body.empty() || body.getNumArguments() != getInputs().size() ||
      !llvm::all_of(body.getArgumentTypes(), isElementType) ||
      !isa<YieldOp>(body.front().back()))
    return emitOpError("expected a body with one scalar for each input");
  Type result = body.front().back().getOperand(0).getType();
  return failure(
      failed(OperandChecker(*this).allAlike()) ||
      failed(verifyScalarRegion(body, body.getArgumentTypes(), result)) ||
      failed(verifyStorage(*this)));
}

SmallVector<Layout> exec::QuantizeOp::getLayouts() {
  SmallVector<Layout> layouts;
  appendLayouts(layouts, getInputs());
  layouts.push_back(getResult());
  return layouts;
}

SmallVector<Type> exec::QuantizeOp::getValueTypes() {
  return SmallVector<Type>(getInputs().size() + 1,
                           Float32Type::get(getContext()));
}

LogicalResult exec::QuantizeOp::verifyRegions() {
  if (!getBody().empty() || !getResultFormat(*this))
    return emitOpError(
        "expected no body, and a format as the result's storage");
  bool isHeads = getArrangement() == Arrangement::Heads;
  bool isBalanced = !isHeads && getArrangement() != Arrangement::Strided &&
                    getInputs().size() > 1;
  if (!getSchedule() && (isHeads || getArrangement() == Arrangement::Panels))
    return emitOpError(
        "expected a schedule, which gives the size of a panel or block");
  FormatAttr format = getResultFormat(*this);
  if (isHeads && format.getPaired() && format.hasBytes())
    return emitOpError("expected heads in pairs to have 16 bits");
  if (getArrangement() == Arrangement::Panels &&
      (format.getPaired() || format.hasBytes()))
    return emitOpError("expected panels of 16 bits with no pairs; other "
                       "formats need constant weights");
  OperandChecker operands(*this);
  if (failed(operands.check.equal(llvm::size(getInputs()),
                                  isHeads || isBalanced ? 2 : 1,
                                  "the number of inputs")) ||
      failed(operands.ranks()) || failed(verifyStorage(*this)))
    return failure();
  const Layout &first = operands.layouts.front(),
               &last = operands.layouts.end()[-2];
  const Dimension &depth =
      first[getArrangement() == Arrangement::Panels ? Rows : Columns];
  return failure(
      failed(operands.shape("the result", getResult(), first[Rows],
                            first[Columns])) ||
      (isBalanced && failed(operands.allAlike())) ||
      failed(operands.shape("the values", last, first[Rows], last[Columns])) ||
      (getArrangement() != Arrangement::Strided &&
       failed(operands.check.constant(depth.getSize(), "the depth"))) ||
      (isHeads && failed(operands.check.constant(last[Columns].getSize(),
                                                 "the values' size"))));
}
