//===- Streams.cpp - Streams, capture and graphs --------------------------===//

#include "Device.h"

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

static constexpr unsigned kNonBlocking = 1;

static thread_local int threadCaptureMode = 0;

/// Invalidates the captures that `isSpoiled` picks, and returns if there are
/// any.
template <typename Predicate>
static bool spoilCaptures(Registry<Stream> &streams, Predicate isSpoiled) {
  bool hasSpoiled = false;
  for (Stream &stream : streams.getObjects())
    if (stream.capture && isSpoiled(stream))
      hasSpoiled = stream.isInvalidated = true;
  return hasSpoiled;
}

Status Device::checkNotCapturing() {
  if (Status status = checkContext())
    return status;
  if (threadCaptureMode == cuda::kRelaxedCapture)
    return Success;
  return spoilCaptures(streams,
                       [](const Stream &stream) { return !stream.isRelaxed; })
             ? CaptureUnsupported
             : Success;
}

Status Device::checkOrderedAllocation(Handle stream) {
  Stream *state = streams.find(stream);
  return state && state->capture ? Success : checkNotCapturing();
}

Status Device::exchangeCaptureMode(int *mode) {
  if (!mode || *mode < 0 || *mode > cuda::kRelaxedCapture)
    return InvalidValue;
  std::swap(*mode, threadCaptureMode);
  return Success;
}

Status Device::findStream(Handle handle, Stream *&stream) {
  if (Status status = checkContext())
    return status;
  stream = streams.find(handle);
  // 1 and 2 are `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
  auto number = reinterpret_cast<uintptr_t>(handle);
  if (stream || number == 2)
    return Success;
  if (number > 2)
    return InvalidHandle;
  return spoilCaptures(streams,
                       [](const Stream &other) { return other.isBlocking; })
             ? CaptureImplicit
             : Success;
}

Status Device::enqueue(Handle stream, Work work) {
  Stream *state = nullptr;
  if (Status status = findStream(stream, state))
    return status;
  if (!state || !state->capture)
    return work();
  if (state->isInvalidated)
    return CaptureInvalidated;
  state->capture->push_back(std::move(work));
  return Success;
}

Status Device::synchronize(Handle stream) {
  Stream *state = nullptr;
  if (Status status = findStream(stream, state))
    return status;
  if (state && state->capture) {
    state->isInvalidated = true;
    return CaptureUnsupported;
  }
  return checkNotCapturing();
}

Status Device::synchronizeContext() {
  if (Status status = checkContext())
    return status;
  return spoilCaptures(streams, [](const Stream &) { return true; })
             ? CaptureUnsupported
             : Success;
}

Status Device::createStream(Handle *stream, unsigned flags) {
  if (Status status = checkContext())
    return status;
  if (!stream || flags > kNonBlocking)
    return InvalidValue;
  Stream state;
  state.isBlocking = flags != kNonBlocking;
  *stream = streams.add(std::move(state));
  return Success;
}

Status Device::destroyStream(Handle stream) { return streams.remove(stream); }

Status Device::beginCapture(Handle stream, int mode) {
  Stream *state = nullptr;
  if (Status status = findStream(stream, state))
    return status;
  if (!state)
    return CaptureUnsupported;
  if (mode < 0 || mode > cuda::kRelaxedCapture)
    return InvalidValue;
  if (state->capture)
    return IllegalState;
  state->capture.emplace();
  state->isRelaxed = mode == cuda::kRelaxedCapture;
  state->isInvalidated = false;
  return Success;
}

Status Device::endCapture(Handle stream, Handle *graph) {
  Stream *state = nullptr;
  if (Status status = findStream(stream, state))
    return status;
  if (!state || !state->capture)
    return IllegalState;
  if (graph)
    *graph = state->isInvalidated ? nullptr : graphs.add(*state->capture);
  state->capture.reset();
  return state->isInvalidated ? CaptureInvalidated : Success;
}

Status Device::instantiateGraph(Handle *executable, Handle graph,
                                unsigned long long flags) {
  if (Status status = checkContext())
    return status;
  if (!executable || !graphs.find(graph))
    return InvalidValue;
  if (flags != 0)
    return NotSupported;
  *executable = executables.add(*graphs.find(graph));
  return Success;
}

Status Device::launchGraph(Handle executable, Handle stream) {
  Graph *graph = executables.find(executable);
  if (!graph)
    return InvalidValue;
  return enqueue(stream, [steps = *graph] {
    for (const Work &work : steps)
      if (Status status = work())
        return status;
    return Success;
  });
}

Status Device::destroyGraph(Handle graph) {
  return graphs.remove(graph) ? InvalidValue : Success;
}

Status Device::destroyExecutable(Handle executable) {
  return executables.remove(executable) ? InvalidValue : Success;
}
