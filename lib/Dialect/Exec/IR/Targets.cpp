//===- Targets.cpp - CPUs and GPUs as attributes --------------------------===//

#include "vitattn/Dialect/Exec/IR/Exec.h"

#include "vitattn/Target/CPU.h"
#include "vitattn/Target/GPU.h"

using namespace mlir;
using namespace mlir::vitattn;
using namespace mlir::vitattn::exec;

static LogicalResult
verifyPrecision(function_ref<InFlightDiagnostic()> emitError, StringRef name,
                bool hasIntegers) {
  const Precision *precision = Precision::find(name);
  if (precision && (hasIntegers || !precision->isInteger()))
    return success();
  return emitError() << "expected a precision of "
                     << Precision::list(hasIntegers)
                     << (hasIntegers ? "" : " for a GPU") << ", but got '"
                     << name << "'";
}

FailureOr<TargetAttrInterface>
CPUAttr::describe(StringRef name, StringRef precision, Location loc) {
  FailureOr<CPU> cpu = CPU::get(name, loc);
  if (failed(cpu))
    return failure();
  CPUAttr target =
      getChecked([&] { return emitError(loc); }, loc.getContext(),
                 StringRef(cpu->name), StringRef(cpu->features), cpu->lanes,
                 cpu->registers, cpu->l1Bytes, cpu->l2Bytes, precision);
  if (!target)
    return failure();
  return TargetAttrInterface(target);
}

LogicalResult CPUAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                              StringRef, StringRef, int64_t lanes,
                              int64_t registers, int64_t l1, int64_t l2,
                              StringRef precision) {
  if (!llvm::is_contained({4, 8, 16}, lanes) ||
      !llvm::is_contained({16, 32}, registers))
    return emitError()
           << "expected 16 or 32 registers of 4, 8 or 16 lanes, but got "
           << registers << " of " << lanes;
  if (std::min(l1, l2) < 1 || std::max(l1, l2) > INT32_MAX)
    return emitError() << "expected caches of 1 byte to 2 GB, but got " << l1
                       << " and " << l2;
  return verifyPrecision(emitError, precision, /*hasIntegers=*/true);
}

CPU CPUAttr::getCPU() const {
  return {.option = {},
          .name = getName().str(),
          .features = getFeatures().str(),
          .lanes = getLanes(),
          .registers = getRegisters(),
          .l1Bytes = getL1(),
          .l2Bytes = getL2()};
}

int64_t CPUAttr::getPanelWidth(int64_t columns) const {
  return getCPU().getTileColumns(columns);
}

LogicalResult GPUAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                              StringRef name, StringRef precision) {
  if (!GPU::find(name))
    return emitError() << "unknown GPU '" << name
                       << "'; use sm_90a for an H100 "
                       << "or H200, or sm_80 for any GPU from Ampere on";
  return verifyPrecision(emitError, precision, /*hasIntegers=*/false);
}

const GPU &GPUAttr::getGPU() const { return *GPU::find(getName()); }

std::optional<int64_t> GPUAttr::getMaxHeadSize() const {
  return GPU::kMaxHeadSize;
}

FailureOr<CPU> exec::getTargetCPU(ModuleOp module, StringRef cpu) {
  if (isa_and_present<GPUAttr>(module->getAttr(kTargetAttrName)))
    return emitError(module.getLoc(),
                     "the module is for a GPU; run --vitattn-tile "
                     "and --vitattn-to-nvvm on it");
  FailureOr<TargetAttrInterface> target = getTarget(module, cpu);
  if (failed(target))
    return failure();
  module->setAttr(kTargetAttrName, *target);
  return cast<CPUAttr>(*target).getCPU();
}

FailureOr<GPU> exec::getTargetGPU(ModuleOp module) {
  if (auto target = module->getAttrOfType<GPUAttr>(kTargetAttrName))
    return target.getGPU();
  return emitError(module.getLoc(),
                   "the module is for a CPU; run --vitattn-to-exec=gpu=sm_80");
}
