//===- Model.cpp - Checks of a call against the model ---------------------===//

#include "Model.h"

#include "FloatModes.h"

#include "vitattn/Runtime/Workspace.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>

using namespace mlir::vitattn;

/// Leaves room for element sizes, padding and every worker's scratch memory.
static constexpr double kMaxElements = 0x1p44;

int runtime::checkSizes(const int64_t *sizes) {
  if (!sizes && vitattn_model_size_count > 0)
    return NullPointer;
  if (std::any_of(sizes, sizes + vitattn_model_size_count,
                  [](int64_t size) { return size < 1; }))
    return BadSize;
  StandardFloatModes modes; // The bound may be inexact, which must not trap.
  return vitattn_model_elements(sizes) > kMaxElements ? BadSize : Success;
}

bool runtime::areTensors(void *const *tensors) {
  return tensors && std::count(tensors, tensors + vitattn_model_tensor_count,
                               nullptr) == 0;
}

size_t runtime::getWeightFileBytes() {
  size_t weights = vitattn_model_file_header.bytes;
  return weights == 0 ? 0 : sizeof(WeightFileHeader) + weights;
}

const void *runtime::skipHeader(const void *file) {
  return static_cast<const WeightFileHeader *>(file) + 1;
}

int runtime::checkWeightFile(const void *file, size_t bytes) {
  const WeightFileHeader &header = vitattn_model_file_header;
  if (bytes < sizeof(header))
    return WrongWeights;
  WeightFileHeader found = *static_cast<const WeightFileHeader *>(file);
  // Version 1 has a weaker checksum, so its weights are held to this object's.
  if (found.version == 1) {
    found.version = header.version;
    found.checksum = header.checksum;
  }
  if (std::memcmp(&found, &header, sizeof(header)) != 0)
    return WrongWeights;
  if (bytes != getWeightFileBytes() ||
      getChecksum(skipHeader(file), header.bytes) != header.checksum)
    return DamagedWeights;
  return Success;
}

// The file is read, not mapped, so that nothing can change it after the check.
int runtime::readWeightFile(const char *path, void *&contents) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return CannotReadWeights;
  // Asking for one byte more finds a file that is too long.
  size_t room = getWeightFileBytes() + 1, bytes = 0;
  auto *file = static_cast<char *>(contents = allocateWorkspace(room));
  ssize_t count = 0;
  while (file && (count = TEMP_FAILURE_RETRY(
                      read(descriptor, file + bytes, room - bytes))) > 0)
    bytes += count;
  close(descriptor);
  if (!file)
    return OutOfMemory;
  return count < 0 ? CannotReadWeights : checkWeightFile(file, bytes);
}

const char *runtime::getCommonStatusText(int status) {
  switch (status) {
  case Success:
    return "success";
  case NullPointer:
    return "a pointer is null";
  case BadSize:
    return "a run-time size is below 1, or so large that the tensors would "
           "have more than 2^44 elements";
  case OutOfMemory:
    return "out of memory";
  case CannotReadWeights:
    return "cannot read the model's .weights file; run in its folder, or pass "
           "its path to create_from_file";
  case WrongWeights:
    return "this is not the .weights file that was compiled with the model";
  case DamagedWeights:
    return "the .weights file is damaged or cut short; copy it again";
  default:
    return "unknown status";
  }
}
