//===- Exec.cpp - Kernels, dispatches and buffers -------------------------===//

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "vitattn/Dialect/Exec/IR/NumberFormat.h"
#include "vitattn/Dialect/VitAttn/IR/ScalarRegion.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

#include "vitattn/Dialect/Exec/IR/ExecDialect.cpp.inc"
#include "vitattn/Dialect/Exec/IR/ExecInterfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecTypes.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "vitattn/Dialect/Exec/IR/ExecOps.cpp.inc"

using namespace mlir;
using namespace mlir::vitattn;

void exec::ExecDialect::initialize() {
  addTypes<BufferType>();
  addAttributes<ScheduleAttr, TilingAttr>();
  addOperations<
#define GET_OP_LIST
#include "vitattn/Dialect/Exec/IR/ExecOps.cpp.inc"
      >();
}

LogicalResult
exec::ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                           int64_t lanes, int64_t tileRows, int64_t tileColumns,
                           int64_t taskRows, int64_t taskColumns) {
  if (lanes != 4 && lanes != 8 && lanes != 16)
    return emitError() << "expected 4, 8 or 16 lanes, but got " << lanes;
  if (tileRows < 1 || tileRows > 32 || tileColumns < 1 || tileColumns > 256 ||
      tileColumns % lanes != 0)
    return emitError() << "expected a tile of up to 32 rows and 256 columns, "
                       << "in whole vectors, but got [" << tileRows << ", "
                       << tileColumns << "]";
  if (taskRows < 1 || taskColumns < 1 || taskRows % tileRows != 0 ||
      taskColumns % tileColumns != 0)
    return emitError() << "expected a task of whole tiles, but got ["
                       << taskRows << ", " << taskColumns << "]";
  return success();
}

LogicalResult
exec::TilingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                         int64_t warps, int64_t rows, int64_t columns,
                         int64_t depth, int64_t stages) {
  if (warps < 1 || warps > 8 || stages < 1 || stages > 8)
    return emitError() << "expected 1 to 8 warps and stages, but got " << warps
                       << " and " << stages;
  for (int64_t size : {rows, columns, depth})
    if (size < 1 || size > 256 || size % 16 != 0 || rows % (16 * warps) != 0)
      return emitError() << "expected a tile of multiples of 16 up to 256, "
                         << "with equal strips for the warps, but got [" << rows
                         << ", " << columns << ", " << depth << "]";
  return success();
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

SmallVector<Type> exec::KernelOpInterface::getStorageTypes() {
  if (ArrayAttr storage = getStorageAttr())
    return llvm::to_vector(storage.getAsValueRange<TypeAttr>());
  return getValueTypes();
}

static Type getFormat(Operation *kernel, StringRef name) {
  auto format = kernel->getAttrOfType<TypeAttr>(name);
  return format ? format.getValue() : Float32Type::get(kernel->getContext());
}

Type exec::getFactorType(Operation *kernel) {
  return getFormat(kernel, "precision");
}

Type exec::getResultFormat(Operation *kernel) {
  return getFormat(kernel, "narrows_to");
}

int64_t exec::getColumnUnit(Operation *kernel, int64_t tileColumns) {
  NumberFormat format(getResultFormat(kernel));
  return isa<MatmulOp>(kernel) && format.isInteger()
             ? std::lcm(tileColumns, format.getBlock())
             : tileColumns;
}

bool exec::hasNarrowingStep(Operation *kernel) {
  auto matmul = dyn_cast<MatmulOp>(kernel);
  return !getFactorType(kernel).isF32() && !(matmul && matmul.getNarrowLhs());
}

/// Returns f32 for each buffer, except for those from `firstExtra` on that the
/// body reads after one value of the kernel's own.
static SmallVector<Type> getFusedTypes(exec::KernelOpInterface kernel,
                                       size_t firstExtra) {
  SmallVector<Type> types(kernel.getLayouts().size(),
                          Float32Type::get(kernel.getContext()));
  Region &body = kernel->getRegion(0);
  if (!body.empty())
    llvm::copy(llvm::drop_begin(body.getArgumentTypes()),
               types.begin() + firstExtra);
  return types;
}

LogicalResult exec::verifyStorage(KernelOpInterface kernel) {
  auto fits = [](Type stored, Type value) {
    return stored == value ||
           (value.isF32() && isa<BFloat16Type, Float16Type>(stored));
  };
  if (!llvm::equal(kernel.getStorageTypes(), kernel.getValueTypes(), fits))
    return kernel.emitOpError("expected a storage type for each buffer: its "
                              "own, or a 16-bit float for f32");
  return success();
}

static void appendLayouts(SmallVector<Layout> &layouts, ArrayAttr attrs) {
  for (auto attr : attrs.getAsRange<LayoutAttr>())
    layouts.push_back(attr.getValue());
}

/// Checks the layouts against `pattern`, which has two letters for each: the
/// names of its rows and columns. A capital marks a dimension that an inner
/// loop walks, which must not be split. The last two letters repeat.
static LogicalResult verifyLayouts(exec::KernelOpInterface kernel,
                                   StringRef pattern) {
  ShapeChecker check(kernel);
  llvm::SmallDenseMap<int, Extent> sizes;
  for (auto [index, layout] : llvm::enumerate(kernel.getLayouts())) {
    std::string name = "layout #" + std::to_string(index);
    if (failed(check.equal(layout.getRank(), 3, "the rank of " + name)))
      return failure();
    std::string letters = "b" + pattern.take_front(2).str();
    for (auto [letter, dim] : llvm::zip(letters, layout.getDimensions())) {
      Extent &size =
          sizes.try_emplace(llvm::toLower(letter), dim.getSize()).first->second;
      if (failed(check.equal(dim.getSize(), size, "a size in " + name)))
        return failure();
      if (llvm::isUpper(letter) && dim.isSplit())
        return check.expected(name) << "have no split contracted dimension";
    }
    if (pattern.size() > 2)
      pattern = pattern.drop_front(2);
  }
  return success();
}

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

LogicalResult exec::MatmulOp::verifyRegions() {
  if (getPacked() && getSchedule() &&
      getPacked()->getWidth() != getSchedule()->getTileColumns())
    return emitOpError() << "expected panels as wide as the tile, which is "
                         << getSchedule()->getTileColumns() << ", but got "
                         << getPacked()->getWidth();
  if (ScheduleAttr schedule = getScheduleAttr();
      schedule && schedule.getTaskColumns() %
                          getColumnUnit(*this, schedule.getTileColumns()) !=
                      0)
    return emitOpError(
        "expected a task of whole blocks of the result's format");
  if ((getNarrowLhs() || getNarrowsTo()) && !(getPacked() && getPrecision()))
    return emitOpError("expected packed weights and a precision beside "
                       "narrow_lhs or narrows_to");
  return failure(failed(verifyLayouts(*this, "mKknmn")) ||
                 failed(verifyFusedBody(*this, getExtras().size())));
}

SmallVector<Layout> exec::AttentionOp::getLayouts() {
  SmallVector<Layout> layouts{getQuery(), getKey(), getValue()};
  appendLayouts(layouts, getExtras());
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

LogicalResult exec::AttentionOp::verifyRegions() {
  if (ScheduleAttr schedule = getScheduleAttr();
      schedule && (schedule.getTaskRows() % (2 * schedule.getTileRows()) != 0 ||
                   schedule.getTaskRows() % kRowGroup != 0))
    return emitOpError() << "expected blocks of keys that are a multiple of "
                         << kRowGroup << " and of two tiles, but got "
                         << schedule.getTaskRows();
  std::string pattern = "qdkDKe";
  for (size_t i = 0; i < getExtras().size(); ++i)
    pattern += "qk";
  return failure(failed(verifyLayouts(*this, pattern + "qeqk")) ||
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
  return failure(failed(verifyLayouts(*this, "mn")) ||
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
  return failure(failed(verifyLayouts(*this, "mn")) ||
                 failed(verifyFusedBody(*this, getExtras().size())));
}

SmallVector<Layout> exec::ReduceOp::getLayouts() {
  return {getInput(), getResult()};
}

SmallVector<Type> exec::ReduceOp::getValueTypes() {
  return getFusedTypes(*this, 1);
}

LogicalResult exec::ReduceOp::verifyRegions() {
  if (!getBody().empty())
    return emitOpError("expected no body");
  return failure(failed(verifyLayouts(*this, "mnon")) ||
                 failed(verifyStorage(*this)));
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
      failed(verifyLayouts(*this, "mn")) ||
      failed(verifyScalarRegion(body, body.getArgumentTypes(), result)) ||
      failed(verifyStorage(*this)));
}

//===----------------------------------------------------------------------===//
// The program
//===----------------------------------------------------------------------===//

FailureOr<exec::ProgramOp> exec::getProgram(ModuleOp module) {
  auto programs = module.getOps<ProgramOp>();
  if (!llvm::hasSingleElement(programs))
    return emitError(module.getLoc())
           << "expected one 'exec.program', but got "
           << llvm::range_size(programs) << "; run --vitattn-to-exec first";
  return *programs.begin();
}

LogicalResult exec::ProgramOp::verifyRegions() {
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<BufferType>))
    return emitOpError("expected only buffers as arguments");
  if (getGpu() && (!getInputs() || !getOutputs() ||
                   getInputs()->size() + getOutputs()->size() !=
                       getBody()->getNumArguments()))
    return emitOpError("expected the size of each input and output");
  for (Operation &op : *getBody()) {
    if (!isa<AllocOp, WeightsOp, DispatchOp>(op))
      return op.emitOpError("is not allowed in a program");
    if (isa<WeightsOp>(op) && !getWeights())
      return op.emitOpError("needs a program that has weights");
  }
  return success();
}

LogicalResult exec::AllocOp::verify() {
  if (getBytes().getTerms().size() != 1)
    return emitOpError() << "expected a size of one term, but got "
                         << getBytes().str();
  return success();
}

LogicalResult
exec::DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<KernelOpInterface>(
      *this, getKernelAttr());
  if (!kernel)
    return emitOpError() << "expected " << getKernelAttr() << " to be a kernel";
  return ShapeChecker(*this).equal(llvm::size(getBuffers()),
                                   int64_t(kernel.getLayouts().size()),
                                   "the number of buffers");
}
