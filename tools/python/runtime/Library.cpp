//===- Library.cpp - A model's shared library, loaded ---------------------===//

#include "Library.h"

#include "vitattn/Runtime/Workspace.h"

#include <stdexcept>
#include <unistd.h>
#include <utility>

using namespace mlir::vitattn;
using namespace mlir::vitattn::python;

/// Before 3.14, Python ends a daemon thread that wants the GIL back during exit
/// by unwinding it, which aborts in a destructor like `gil_scoped_release`'s.
/// Later versions let it sleep, as this does.
template <typename Action>
static void runWithoutGIL(Action action) {
  PyThreadState *state = PyEval_SaveThread();
  action();
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    while (true)
      pause();
  }
}

static void *allocateOnHost(size_t bytes) {
  // A workspace is rounded up to huge pages, and a caller may keep many
  // outputs.
  constexpr size_t kLarge = size_t(8) << 20, kLine = runtime::kCacheLine;
  return bytes >= kLarge
             ? runtime::allocateWorkspace(bytes)
             : std::aligned_alloc(kLine, (bytes + kLine - 1) / kLine * kLine);
}

template <typename Function>
void Library::bind(Function *&function, const std::string &symbol) {
  function = reinterpret_cast<Function *>(dlsym(handle.get(), symbol.c_str()));
  if (!function)
    throw std::runtime_error("the model has no function " + symbol);
}

Library::Library(const std::string &path, std::string weightsPath, int threads,
                 int device)
    : handle(dlopen(path.c_str(), RTLD_NOW), dlclose),
      weightsPath(std::move(weightsPath)), threads(threads), device(device) {
  if (!handle)
    throw std::runtime_error(
        std::string("cannot load the model, which may be compiled for another "
                    "architecture; compile it for this one (") +
        dlerror() + ")");
  bind(create, "model_create_from_file");
  bind(destroy, "model_destroy");
  bind(getStatusText, "model_status_text");
  // Only a GPU's interface has this function.
  if (!dlsym(handle.get(), "model_workspace_bytes")) {
    bind(runOnCPU, "model_run_array");
    return;
  }
  bind(runOnGPU, "model_run_array");
  gpu = std::make_shared<cuda::Device>();
  check(gpu->open(device));
}

void Library::check(int status) const {
  if (status == runtime::Success)
    return;
  PyObject *type = PyExc_RuntimeError;
  if (status == runtime::OutOfMemory)
    type = PyExc_MemoryError;
  else if (status == runtime::BadSize || status == runtime::BadThreadCount)
    type = PyExc_ValueError;
  PyErr_Format(type, "%s (status %d)", getStatusText(status), status);
  throw nb::python_error();
}

Library::~Library() {
  for (runtime::Context *context : idleContexts)
    destroy(context);
}

std::pair<void *, nb::capsule> Library::allocate(size_t bytes) const {
  if (!gpu) {
    void *data = allocateOnHost(bytes);
    check(data ? runtime::Success : runtime::OutOfMemory);
    return {data, nb::capsule(data, [](void *p) noexcept { std::free(p); })};
  }
  cuda::Address address = 0;
  check(gpu->call(&cuda::Driver::allocate, &address, bytes));
  using Owner = std::shared_ptr<void>;
  void *data = cuda::toPointer(address);
  auto *owner = new Owner(data, [gpu = gpu, address](void *) {
    gpu->call(&cuda::Driver::free, address);
  });
  return {data, nb::capsule(owner, [](void *p) noexcept {
            delete static_cast<Owner *>(p);
          })};
}

void Library::run(void *const *tensors, const int64_t *sizes) {
  runtime::Context *context = nullptr;
  if (!idleContexts.empty()) {
    context = idleContexts.back();
    idleContexts.pop_back();
  }

  int status = runtime::Success;
  runWithoutGIL([&] {
    if (!context)
      status = create(gpu ? device : threads, weightsPath.c_str(), &context);
    if (context && !gpu)
      status = runOnCPU(context, tensors, sizes);
    if (context && gpu) {
      status = runOnGPU(context, tensors, sizes, /*stream=*/nullptr);
      // Even a call that failed may have started kernels.
      if (int waited =
              gpu->call(&cuda::Driver::synchronize, /*stream=*/nullptr);
          status == runtime::Success)
        status = waited;
    }
  });
  if (context)
    idleContexts.push_back(context);
  check(status);
}
