//===- SetTarget.cpp - Write the module's target --------------------------===//

#include "vitattn/Dialect/Exec/Transforms/Passes.h"

namespace mlir::vitattn::exec {
#define GEN_PASS_DEF_SETTARGETPASS
#include "vitattn/Dialect/Exec/Transforms/Passes.h.inc"
} // namespace mlir::vitattn::exec

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

namespace {
struct SetTargetPass : exec::impl::SetTargetPassBase<SetTargetPass> {
  using Base::Base;
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<TargetAttrInterface> target =
        getTarget(module, gpu.empty() ? StringRef(cpu) : "");
    Attribute changed = succeeded(target) ? applyOptions(*target) : nullptr;
    if (!changed)
      return signalPassFailure();
    module->setAttr(kTargetAttrName, changed);
  }

  Attribute applyOptions(TargetAttrInterface target) {
    auto report = [&] { return emitError(getOperation().getLoc()); };
    StringRef wanted =
        precision.empty() ? target.getPrecision() : StringRef(precision);
    if (auto own = dyn_cast<CPUAttr>(target); own && gpu.empty())
      return CPUAttr::getChecked(
          report, &getContext(), own.getName(), own.getFeatures(),
          own.getLanes(), own.getRegisters(), own.getL1(), own.getL2(), wanted);
    StringRef name =
        gpu.empty() ? cast<GPUAttr>(target).getName() : StringRef(gpu);
    return GPUAttr::getChecked(report, &getContext(), name, wanted);
  }
};
} // namespace
