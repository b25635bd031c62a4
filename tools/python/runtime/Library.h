//===- Library.h - A model's shared library, loaded -------------*- C++ -*-===//

#ifndef VITATTN_PYTHON_LIBRARY_H
#define VITATTN_PYTHON_LIBRARY_H

#include "Arrays.h"

#include "vitattn/Runtime/CUDADevice.h"
#include "vitattn/Runtime/Interface.h"

#include <memory>

namespace mlir::vitattn::python {

/// Runs a library whose NAME is `model`. Methods need the GIL, and throw
/// Python's exception for a status.
class Library {
public:
  Library(const std::string &path, std::string weightsPath, int threads,
          int device);
  ~Library();

  /// The GPU's number, or `Array::kHost`.
  int getDevice() const { return gpu ? device : Array::kHost; }

  /// Returns memory for an output, and the object that frees it.
  std::pair<void *, nb::capsule> allocate(size_t bytes) const;

  /// Releases the GIL until the outputs are ready.
  void run(void *const *tensors, const int64_t *sizes);

private:
  template <typename Function>
  void bind(Function *&function, const std::string &symbol);
  void check(int status) const;

  std::unique_ptr<void, int (*)(void *)> handle;
  std::string weightsPath;
  int threads, device;
  /// Arrays on a GPU need its context even after their model has gone.
  std::shared_ptr<cuda::Device> gpu;

  decltype(&runtime::vitattn_api_create_from_file) create = nullptr;
  decltype(&runtime::vitattn_api_destroy) destroy = nullptr;
  decltype(&runtime::vitattn_api_status_text) getStatusText = nullptr;
  decltype(&runtime::vitattn_api_run_array) runOnCPU = nullptr;
  int (*runOnGPU)(runtime::Context *, void *const *tensors,
                  const int64_t *sizes, cuda::Handle stream) = nullptr;

  /// A call takes one of these, or creates another. The GIL is their only lock,
  /// so a fork finds none held, and loses just the contexts that were busy.
  std::vector<runtime::Context *> idleContexts;
};

} // namespace mlir::vitattn::python

#endif // VITATTN_PYTHON_LIBRARY_H
