//===- Variants.cpp - Several CPUs' kernels in one module -----------------===//

#include "Variants.h"

#include "CodeGeneration.h"

#include "llvm/IR/IRBuilder.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr StringLiteral kRun = "vitattn_model_run";
static constexpr StringLiteral kWorkspaceBytes =
    "vitattn_model_workspace_bytes";

static std::string getSymbol(size_t variant, StringRef name) {
  return variant == 0 ? name.str()
                      : ("fallback" + Twine(variant) + "." + name).str();
}

/// Renames a later variant's definitions. All but its two entry points become
/// internal, so linking drops what only repeats the first variant.
static void isolate(llvm::Module &module, size_t variant) {
  for (llvm::GlobalValue &object : module.global_values()) {
    if (object.isDeclaration())
      continue;
    if (!llvm::is_contained({kRun, kWorkspaceBytes}, object.getName()))
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
    object.setName(getSymbol(variant, object.getName()));
  }
}

/// Defines a function from a variant's number to `getValue` of it. A table of
/// addresses would need writable memory, for the loader to relocate.
static void defineLookup(llvm::Module &module, StringRef name, size_t count,
                         function_ref<llvm::Constant *(size_t)> getValue) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::Value *result = getValue(0);
  llvm::Function *function = llvm::Function::Create(
      llvm::FunctionType::get(result->getType(), b.getInt64Ty(),
                              /*isVarArg=*/false),
      llvm::GlobalValue::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  for (size_t variant = 1; variant < count; ++variant)
    result =
        b.CreateSelect(b.CreateICmpEQ(function->getArg(0), b.getInt64(variant)),
                       getValue(variant), result);
  b.CreateRet(result);
}

std::unique_ptr<llvm::Module>
vitattn::linkVariants(MutableArrayRef<Variant> variants) {
  std::unique_ptr<llvm::Module> module = std::move(variants.front().module);
  size_t count = variants.size();
  for (size_t index = 1; index < count; ++index) {
    isolate(*variants[index].module, index);
    link(*module, std::move(variants[index].module));
  }

  auto defineNumbers = [&](StringRef name, uint64_t Variant::*member) {
    defineLookup(*module, name, count, [&](size_t index) {
      return llvm::ConstantInt::get(
          module->getContext(), APInt(/*numBits=*/64, variants[index].*member));
    });
  };
  auto defineAddresses = [&](StringRef name, StringRef function) {
    defineLookup(*module, name, count, [&](size_t index) {
      return module->getFunction(getSymbol(index, function));
    });
  };
  defineBytes(*module, "vitattn_variant_count", getBytes(int64_t(count)));
  defineNumbers("vitattn_variant_features", &Variant::featureMask);
  defineNumbers("vitattn_variant_weight_offset", &Variant::weightOffset);
  defineAddresses("vitattn_variant_workspace_function", kWorkspaceBytes);
  defineAddresses("vitattn_variant_run_function", kRun);
  return module;
}
