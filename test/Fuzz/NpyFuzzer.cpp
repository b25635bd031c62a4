//===- NpyFuzzer.cpp - Damaged .npy files ---------------------------------===//
//
// A file is either refused with an error, or read as a tensor that comes back
// unchanged from being written and read again.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Driver/Npy.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::vitattn;
using reference::Tensor;

static void check(StringRef file, Type element) {
  bool hasError = false;
  ScopedDiagnosticHandler note(element.getContext(),
                               [&](Diagnostic &) { hasError = true; });
  Location loc = UnknownLoc::get(element.getContext());
  FailureOr<Tensor> tensor = parseNpy(loc, file, element);
  if (failed(tensor) != hasError)
    llvm::reportFatalInternalError("an error must come with each refusal only");
  // Larger integers are not exact in float64, and writing clamps them.
  if (hasError ||
      (element.isInteger(64) && llvm::any_of(tensor->values, [](double value) {
         return std::abs(value) > 0x1p53;
       })))
    return;

  std::string written;
  llvm::raw_string_ostream os(written);
  writeNpy(os, *tensor, element);
  FailureOr<Tensor> again = parseNpy(loc, written, element);
  if (failed(again) || reference::getRelativeError(*again, *tensor) != 0)
    llvm::reportFatalInternalError("the tensor changed in a round trip");
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  Builder b(&context);
  for (Type element : std::initializer_list<Type>{
           b.getF32Type(), b.getF16Type(), b.getBF16Type(), b.getI1Type(),
           b.getI32Type(), b.getI64Type()})
    check({reinterpret_cast<const char *>(data), size}, element);
  return 0;
}
