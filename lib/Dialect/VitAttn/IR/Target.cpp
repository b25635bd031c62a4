//===- Target.cpp - A module's target -------------------------------------===//

#include "vitattn/Dialect/VitAttn/IR/VitAttn.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::vitattn;

#include "vitattn/Dialect/VitAttn/IR/VitAttnAttrInterfaces.cpp.inc"

const Precision *Precision::find(StringRef name) {
  const Precision *found =
      std::ranges::find(kPrecisions, name, &Precision::name);
  return found == std::end(kPrecisions) ? nullptr : found;
}

std::string Precision::list(bool withIntegers) {
  SmallVector<StringRef> names;
  for (const Precision &precision : kPrecisions)
    if (withIntegers || !precision.isInteger())
      names.push_back(precision.name);
  return llvm::join(ArrayRef(names).drop_back(), ", ") + " or " +
         names.back().str();
}

FailureOr<TargetAttrInterface> vitattn::getTarget(Operation *op,
                                                  StringRef cpu) {
  auto module =
      isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  auto own = module
                 ? module->getAttrOfType<TargetAttrInterface>(kTargetAttrName)
                 : nullptr;
  if (own && cpu.empty())
    return own;
  auto *dialect = op->getContext()->getLoadedDialect<VitAttnDialect>();
  if (!dialect->describeCPU)
    return emitError(op->getLoc(), "no back end is registered; call "
                                   "vitattn::registerDialects");
  return dialect->describeCPU(cpu.empty() ? "native" : cpu,
                              own ? own.getPrecision() : "f32", op->getLoc());
}
