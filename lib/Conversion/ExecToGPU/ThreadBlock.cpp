//===- ThreadBlock.cpp - The builder of one GPU kernel --------------------===//

#include "ThreadBlock.h"

#include "vitattn/Conversion/Emitter/ElementaryFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::device;

static constexpr StringLiteral kArenaSymbol = "shared_memory";
static constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

static gpu::GPUFuncOp addFunction(gpu::GPUModuleOp module, Operation *kernel) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(kernel->getLoc(), module.getBody());
  // Of size 0, so that it stands for whatever memory the launch asks for.
  if (module.getBody()->empty())
    LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                           /*isConstant=*/false, LLVM::Linkage::External,
                           kArenaSymbol, /*value=*/nullptr, GPU::kTileAlignment,
                           kSharedSpace);
  auto function = gpu::GPUFuncOp::create(b, SymbolTable::getSymbolName(kernel),
                                         b.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  return function;
}

static Value addParameter(gpu::GPUFuncOp function, Type type,
                          ArrayRef<NamedAttribute> attributes = {}) {
  std::ignore = function.insertArgument(
      function.getNumArguments(), type,
      DictionaryAttr::get(type.getContext(), attributes), function.getLoc());
  return function.getArguments().back();
}

ThreadBlock::ThreadBlock(gpu::GPUFuncOp function, const GPU &target)
    : Builder(function.getLoc(), &function.front()), target(target),
      function(function) {}

ThreadBlock::ThreadBlock(gpu::GPUModuleOp module, const GPU &target,
                         exec::KernelOpInterface kernel, ArrayAttr sizeNames)
    : ThreadBlock(addFunction(module, kernel), target) {
  SmallVector<Type> values = kernel.getValueTypes();
  for (auto [value, storage] :
       llvm::zip_equal(values, kernel.getStorageTypes())) {
    operands.push_back({llvm::size(operands), value, storage,
                        bool(kernel.getStorageFormat(operands.size()))});
    // No result overlaps another buffer, so loads may move past stores.
    SmallVector<NamedAttribute> promises{{"llvm.noalias", getUnitAttr()}};
    if (operands.size() + kernel.getResultCount() <= values.size())
      promises.emplace_back("llvm.readonly", getUnitAttr());
    addParameter(function, getType<LLVM::LLVMPointerType>(kGlobalSpace),
                 promises);
  }
  for (StringRef name : sizeNames.getAsValueRange<StringAttr>())
    setSize(name, addParameter(function, getI64Type()));
  arena = getPointer(
      LLVM::AddressOfOp::create(
          *this, getType<LLVM::LLVMPointerType>(kSharedSpace), kArenaSymbol),
      getI8Type());
}

SmallVector<Span, 3> ThreadBlock::start(int64_t warps,
                                        ArrayRef<GridAxis> axes) {
  launch.warps = warps;
  launch.axes.assign(axes);
  function.setKnownBlockSize(ArrayRef<int32_t>{int32_t(getThreads()), 1, 1});
  auto toInt = [&](Value index) {
    return Int(*this, arith::IndexCastOp::create(*this, getI64Type(), index));
  };
  thread = toInt(gpu::ThreadIdOp::create(*this, gpu::Dimension::x));

  Int block = toInt(gpu::BlockIdOp::create(*this, gpu::Dimension::x));
  SmallVector<Span, 3> spans(axes.size());
  for (auto [span, axis] : llvm::reverse(llvm::zip_equal(spans, axes))) {
    Int count = divideCeil(evaluate(axis.size), axis.tile);
    bool isOutermost = &axis == axes.begin() && !count.is(1);
    span = getTile(axis.size, axis.tile, isOutermost ? block : block % count);
    block = block / count;
  }
  return spans;
}

void ThreadBlock::useAllRegisters() {
  function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                    getI32IntegerAttr(1));
}

Launch ThreadBlock::finish() {
  gpu::ReturnOp::create(*this);
  return launch;
}

Span ThreadBlock::getTile(const Extent &size, int64_t tile, Int index) {
  Int begin = index * tile;
  if (size.getFactor() % tile == 0)
    return {begin, tile, tile, tile};
  // The remainder changes nothing, but tells LLVM that 32 bits will do.
  return {begin,
          min(evaluate(size) - begin, tile) % int64_t(llvm::NextPowerOf2(tile)),
          tile, tile};
}

Value ThreadBlock::getTensorMap(const TensorMap &map) {
  if (auto *known = llvm::find(launch.tensorMaps, map);
      known != launch.tensorMaps.end())
    return function.getArguments().end()[known - launch.tensorMaps.end()];
  launch.tensorMaps.push_back(map);
  return addParameter(function, getType<LLVM::LLVMPointerType>());
}

Pointer ThreadBlock::allocateShared(int64_t bytes, int64_t alignment) {
  auto offset = int64_t(llvm::alignTo(launch.sharedBytes, alignment));
  launch.sharedBytes = offset + bytes;
  return arena + offset;
}

Pointer ThreadBlock::getStaging() {
  if (!stagingOffset) {
    allocateShared(getWarps() * GPU::kStagingBytes, GPU::kSwizzleBytes);
    stagingOffset = launch.sharedBytes - getWarps() * GPU::kStagingBytes;
  }
  return arena + (getWarp() * GPU::kStagingBytes + *stagingOffset);
}

void ThreadBlock::synchronize() { gpu::BarrierOp::create(*this); }

void ThreadBlock::synchronizeWarp() {
  NVVM::SyncWarpOp::create(*this, toI32(-1));
}

void ThreadBlock::fenceAsyncProxy() {
  NVVM::FenceProxyOp::create(
      *this, NVVM::ProxyKind::async_shared,
      getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

Vec ThreadBlock::reduceLanes(Vec value, int64_t lanes,
                             function_ref<Vec(Vec, Vec)> combine) {
  for (int32_t distance = 1; distance < lanes; distance *= 2) {
    auto exchange = gpu::ShuffleOp::create(
        *this, value.value, distance, GPU::kWarpSize, gpu::ShuffleMode::XOR);
    value = combine(value, {this, exchange.getShuffleResult()});
  }
  return value;
}

Value ThreadBlock::assemble(Type result, StringRef text, StringRef constraints,
                            ValueRange inputs) {
  return LLVM::InlineAsmOp::create(*this, result, inputs, text, constraints,
                                   /*has_side_effects=*/true,
                                   /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None,
                                   /*asm_dialect=*/nullptr,
                                   /*operand_attrs=*/nullptr)
      .getRes();
}

Value ThreadBlock::toI32(Int value) {
  return createOrFold<arith::TruncIOp>(getI32Type(), value.materialize(*this));
}

Value ThreadBlock::pack(ArrayRef<Vec> values, Type element) {
  Type given = values.front().value.getType();
  Value vector = LLVM::PoisonOp::create(
      *this, VectorType::get({llvm::size(values)}, given));
  for (auto [index, value] : llvm::enumerate(values))
    vector = LLVM::InsertElementOp::create(*this, vector, value.value,
                                           toI32(int64_t(index)));
  if (given == element)
    return vector;
  return LLVM::FPTruncOp::create(
      *this, VectorType::get({llvm::size(values)}, element), vector);
}

Vec device::prepareFactor(Vec x, Type element) {
  return element.isBF16() ? keepFiniteInBF16(x) : x;
}

Vec device::maxNumber(Vec lhs, Vec rhs) {
  return {lhs.builder,
          LLVM::MaxNumOp::create(*lhs.builder, lhs.value, rhs.value)};
}

Vec device::exp2(Vec x) {
  emitter::Builder &b = *x.builder;
  return {&b, LLVM::CallIntrinsicOp::create(
                  b, b.getF32Type(),
                  b.getStringAttr("llvm.nvvm.ex2.approx.ftz.f32"), x.value)
                  .getResult(0)};
}
