//===- FuseLayers.cpp - Small layers as one kernel ------------------------===//
//
// A small layer spends its time moving queries, keys and values through
// memory. When a sequence and one head's weights fit on a multiprocessor, those
// need never leave it.
//
//===----------------------------------------------------------------------===//

#include "Tiler.h"

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_FUSELAYERSPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

/// Returns true if `buffer` is in the workspace, and has no other uses than
/// these.
static bool isPrivate(Value buffer, unsigned uses) {
  return buffer.getDefiningOp<AllocOp>() && buffer.hasNUses(uses);
}

/// Fuses three consecutive dispatches if they are a small layer.
static bool fuse(ArrayRef<DispatchOp> dispatches, SymbolTable &symbols,
                 const GPUTiler &tiler, int64_t number) {
  DispatchOp first = dispatches[0], second = dispatches[1],
             third = dispatches[2];
  auto project = symbols.lookup<exec::MatmulOp>(first.getKernel());
  auto attend = symbols.lookup<exec::AttentionOp>(second.getKernel());
  auto merge = symbols.lookup<exec::MatmulOp>(third.getKernel());
  if (!project || !attend || !merge || attend.getAveragedHeads() != 1)
    return false;
  Value projected = first.getBuffers().back(),
        output = third.getBuffers().front();
  if (!isPrivate(projected, 4) || !isPrivate(output, 2) ||
      llvm::count(second.getBuffers().take_front(3), projected) != 3 ||
      second.getBuffers().take_back(attend.getResultCount()).front() !=
          output ||
      // One block's weights are not yet there for another's last product.
      (attend.getWeightsAttr() &&
       llvm::is_contained(third.getBuffers(), second.getBuffers().back())))
    return false;
  std::optional<LayerParts> parts = LayerParts::match(project, attend, merge);
  GPUTilingAttr tiling = parts ? tiler.tile(*parts) : nullptr;
  if (!tiling)
    return false;

  KernelOpInterface kernels[] = {project, attend, merge};
  OpBuilder builder(project);
  auto layer = LayerOp::create(
      builder, attend.getLoc(), ("layer_" + Twine(number)).str(), tiling,
      builder.getArrayAttr(joinLayerOperands<Attribute>(
          attend, kernels[0].getStorages(), kernels[1].getStorages(),
          kernels[2].getStorages())),
      /*schedule=*/nullptr);
  symbols.insert(layer);
  builder.createBlock(&layer.getBody());
  // With fixed names inside, equal layers can share their code.
  for (auto [kernel, name] :
       llvm::zip_equal(kernels, std::array{"project", "attend", "merge"}))
    SymbolTable::setSymbolName(builder.clone(*kernel), name);

  builder.setInsertionPoint(third);
  DispatchOp::create(
      builder, second.getLoc(), layer.getSymName(),
      joinLayerOperands<Value>(attend, SmallVector<Value>(first.getBuffers()),
                               SmallVector<Value>(second.getBuffers()),
                               SmallVector<Value>(third.getBuffers())));
  for (DispatchOp dispatch : dispatches)
    dispatch.erase();
  for (Value buffer : {projected, output})
    buffer.getDefiningOp()->erase();
  return true;
}

namespace {
struct FuseLayersPass : exec::impl::FuseLayersPassBase<FuseLayersPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto target = module->getAttrOfType<GPUAttr>(kTargetAttrName);
    if (!target)
      return;
    ProgramOp program = getProgram(module).value_or(nullptr);
    if (!program)
      return signalPassFailure();
    GPUTiler tiler(target);
    SymbolTable symbols(module);
    auto dispatches = llvm::to_vector(program.getOps<DispatchOp>());
    int64_t count = 0;
    for (ArrayRef<DispatchOp> rest = dispatches; rest.size() >= 3;) {
      bool isFused = fuse(rest.take_front(3), symbols, tiler, count);
      count += isFused;
      rest = rest.drop_front(isFused ? 3 : 1);
    }

    DenseSet<StringRef> used;
    for (auto dispatch : program.getOps<DispatchOp>())
      used.insert(dispatch.getKernel());
    for (Operation *kernel :
         llvm::make_early_inc_range(module.getOps<KernelOpInterface>()))
      if (!used.contains(SymbolTable::getSymbolName(kernel)))
        kernel->erase();
  }
};
} // namespace
