//===- Executable.h - A compiled model, loaded to run -----------*- C++ -*-===//

#ifndef VITATTN_DRIVER_EXECUTABLE_H
#define VITATTN_DRIVER_EXECUTABLE_H

#include "vitattn/Driver/Compiler.h"
#include "vitattn/Driver/Files.h"
#include "vitattn/Reference/Tensor.h"
#include "vitattn/Runtime/Interface.h"

#include "llvm/Support/MemoryBuffer.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::vitattn {

/// The object file that users would link, linked into this process.
class Executable {
public:
  /// Returns null after reporting an error.
  static std::unique_ptr<Executable> load(OwningOpRef<ModuleOp> model,
                                          CompileOptions options);
  ~Executable();

  Signature signature;
  SmallVector<Dispatch> dispatches;

  ExtentSum flops;

  // The C interface. Both ways to start take care of any weight file.
  // `create` takes a number of threads, or a GPU's number.
  int create(int threads, runtime::Context **context) const;
  int prepare(int workers, const int64_t *sizes, runtime::Plan *plan) const;
  decltype(&runtime::vitattn_api_run_array) run = nullptr;
  decltype(&runtime::vitattn_api_destroy) destroy = nullptr;
  decltype(&runtime::vitattn_api_status_text) getStatusText = nullptr;
  decltype(&runtime::vitattn_api_execute) execute = nullptr;
  /// A model for a GPU has this in place of `run`, `prepare` and `execute`.
  int (*launch)(runtime::Context *context, void *const *tensors,
                const int64_t *sizes, void *stream) = nullptr;

private:
  decltype(&runtime::vitattn_api_create_from_file) createFromFile = nullptr;
  decltype(&runtime::vitattn_api_prepare) preparePlan = nullptr;
  decltype(&runtime::vitattn_api_attach_weights) attachWeights = nullptr;
  std::unique_ptr<llvm::orc::LLJIT> jit;

  /// A temporary weight file, and its contents.
  std::optional<OutputFiles> files;
  std::string weightPath;
  std::unique_ptr<llvm::MemoryBuffer> weights;
};

/// The tensors and sizes of one call, as the C interface takes them.
class Arguments {
public:
  /// Copies `inputs`, which match `signature` at the given sizes. The outputs
  /// start as NaN, so that an element left unwritten shows.
  Arguments(const Signature &signature, ArrayRef<reference::Tensor> inputs,
            ArrayRef<int64_t> sizes);

  void *const *getTensors() const { return pointers.data(); }
  const int64_t *getSizes() const { return sizes.data(); }
  SmallVector<reference::Tensor, 2> getOutputs() const;
  /// Returns each tensor's memory.
  SmallVector<MutableArrayRef<char>> getBuffers() const;

private:
  Signature signature;
  SmallVector<int64_t> sizes;
  SmallVector<std::unique_ptr<llvm::WritableMemoryBuffer>> buffers;
  SmallVector<void *> pointers;
};

/// Returns the value of `sum` when the signature's sizes are `sizes`.
int64_t evaluate(const ExtentSum &sum, const Signature &signature,
                 ArrayRef<int64_t> sizes);
SmallVector<int64_t> evaluateShape(Type tensor, const Signature &signature,
                                   ArrayRef<int64_t> sizes);

/// Returns seeded normal inputs. The weights of linears among them are scaled
/// as training would initialise them, to keep activations near 1.
SmallVector<reference::Tensor, 2>
createRandomInputs(ModuleOp model, ArrayRef<int64_t> sizes, uint32_t seed = 0);

} // namespace mlir::vitattn

#endif // VITATTN_DRIVER_EXECUTABLE_H
