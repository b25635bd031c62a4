//===- ONNXFuzzer.cpp - Arbitrary ONNX models -----------------------------===//
//
// A model is either refused with an error, or imported in silence as a valid
// graph. A small graph is then interpreted, which reads all that it refers to.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Dialect/VitAttn/Transforms/Passes.h"
#include "vitattn/Import/ONNX.h"
#include "vitattn/Reference/Interpreter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

using namespace mlir;
using namespace mlir::vitattn;

/// Within these, an input that takes long or much memory has found work that
/// the importer does not count.
static constexpr ONNXLimits kLimits{
    .nodes = 300, .elements = 1 << 12, .steps = 1 << 19};

/// Returns the path of a model in a new folder, which holds the file "data".
static std::string makeFolder() {
  SmallString<128> folder;
  if (llvm::sys::fs::createUniqueDirectory("vitattn-fuzzer", folder))
    llvm::reportFatalUsageError("cannot create a temporary folder");
  static llvm::FileRemover folderRemover(folder), dataRemover(folder + "/data");
  llvm::cantFail(
      llvm::writeToOutput((folder + "/data").str(), [](raw_ostream &os) {
        os << std::string(1024, '?');
        return llvm::Error::success();
      }));
  return (folder + "/model.onnx").str();
}

static void interpretIfSmall(func::FuncOp function) {
  constexpr int64_t kMaxElements = 1 << 12;
  auto twos = llvm::map_to_vector(getSizeNames(function), [](StringRef name) {
    return (name + "=2").str();
  });
  if (failed(verifyGraph(function)) || failed(bindSizes(function, twos)))
    llvm::reportFatalInternalError("the imported graph is invalid");

  SmallVector<Type> types(function.getArgumentTypes());
  for (Operation &op : function.getOps())
    llvm::append_range(types, op.getResultTypes());
  if (llvm::any_of(types, [](Type type) {
        return getElementCount(getShape(type)).getFactor() > kMaxElements;
      }))
    return;
  reference::interpret(
      function, llvm::map_to_vector<0>(function.getArgumentTypes(), [](Type t) {
        return reference::Tensor(cast<ShapedType>(t).getShape());
      }));
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const std::string path = makeFolder();
  // A context takes longer to make than a model to import, but it only grows.
  constexpr int kRunsPerContext = 500;
  static std::optional<MLIRContext> context;
  if (static int64_t runs = 0; runs++ % kRunsPerContext == 0) {
    context.emplace(MLIRContext::Threading::DISABLED);
    context->printOpOnDiagnostic(false);
  }
  std::string errors;
  ScopedDiagnosticHandler collect(&*context, [&](Diagnostic &diagnostic) {
    errors += diagnostic.str() + "\n";
  });

  OwningOpRef<ModuleOp> module =
      importONNX(&*context,
                 llvm::MemoryBuffer::getMemBufferCopy(
                     llvm::toStringRef(ArrayRef(data, size))),
                 path, /*bindings=*/{}, kLimits);
  if (bool(module) != errors.empty())
    llvm::reportFatalInternalError(
        "an error must come with each refusal only\n" + Twine(errors));
  if (module)
    interpretIfSmall(*module->getOps<func::FuncOp>().begin());
  return 0;
}
