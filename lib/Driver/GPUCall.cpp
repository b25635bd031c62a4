//===- GPUCall.cpp - A call whose tensors are on a GPU --------------------===//

#include "vitattn/Driver/GPUCall.h"

using namespace mlir;
using namespace mlir::vitattn;
using cuda::Driver;

LogicalResult vitattn::loadEmulator(const std::string &path, Location loc) {
  if (dlopen(path.c_str(), RTLD_NOW))
    return success();
  return emitError(loc) << "cannot load the emulator: " << dlerror()
                        << "; build or install it with the tools";
}

int GPUCall::upload() {
  if (int status = device.open(0))
    return status;
  for (MutableArrayRef<char> buffer : arguments.getBuffers()) {
    cuda::Address address = 0;
    if (int status = device.call(&Driver::allocate, &address, buffer.size()))
      return status;
    tensors.push_back(cuda::toPointer(address));
    if (int status =
            device.call(&Driver::upload, address, buffer.data(), buffer.size()))
      return status;
  }
  return runtime::Success;
}

int GPUCall::run(runtime::Context *context) const {
  if (int status = model.launch(context, tensors.data(), arguments.getSizes(),
                                /*stream=*/nullptr))
    return status;
  return device.call(&Driver::synchronize, /*stream=*/nullptr);
}

int GPUCall::download() const {
  for (auto [buffer, tensor] : llvm::zip_equal(arguments.getBuffers(), tensors))
    if (int status = device.call(&Driver::download, buffer.data(),
                                 cuda::toAddress(tensor), buffer.size()))
      return status;
  return runtime::Success;
}

GPUCall::~GPUCall() {
  for (void *tensor : tensors)
    device.call(&Driver::free, cuda::toAddress(tensor));
}
