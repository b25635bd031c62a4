//===- GPUCall.cpp - A call whose tensors are on a GPU --------------------===//

#include "vitattn/Driver/GPUCall.h"

using namespace mlir;
using namespace mlir::vitattn;
using cuda::toStatus;

LogicalResult vitattn::loadEmulator(const std::string &path, Location loc) {
  if (dlopen(path.c_str(), RTLD_NOW))
    return success();
  return emitError(loc) << "cannot load the emulator: " << dlerror()
                        << "; build or install it with the tools";
}

int GPUCall::upload() {
  if (!driver.load())
    return runtime::NoDriver;
  int result = driver.getDevice(&device, 0);
  if (result == 0)
    result = driver.retainContext(&primary, device);
  if (result == 0)
    result = driver.pushContext(primary);
  for (MutableArrayRef<char> buffer : arguments.getBuffers()) {
    cuda::Address address = 0;
    if (result == 0)
      result = driver.allocate(&address, buffer.size());
    if (result != 0)
      break;
    tensors.push_back(cuda::toPointer(address));
    result = driver.upload(address, buffer.data(), buffer.size());
  }
  return toStatus(result);
}

int GPUCall::run(runtime::Context *context) const {
  if (int status = model.launch(context, tensors.data(), arguments.getSizes(),
                                /*stream=*/nullptr))
    return status;
  return toStatus(driver.synchronize(nullptr));
}

int GPUCall::download() const {
  for (auto [buffer, tensor] : llvm::zip_equal(arguments.getBuffers(), tensors))
    if (int result = driver.download(buffer.data(), cuda::toAddress(tensor),
                                     buffer.size()))
      return toStatus(result);
  return runtime::Success;
}

GPUCall::~GPUCall() {
  if (!primary)
    return;
  for (void *tensor : tensors)
    driver.free(cuda::toAddress(tensor));
  driver.popContext(&primary);
  driver.releaseContext(device);
}
