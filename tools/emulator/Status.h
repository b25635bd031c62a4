//===- Status.h - What a driver call returns --------------------*- C++ -*-===//

#ifndef VITATTN_TOOLS_EMULATOR_STATUS_H
#define VITATTN_TOOLS_EMULATOR_STATUS_H

namespace mlir::vitattn::emulator {

/// `CUresult`.
enum Status : int { // NOLINT(performance-enum-size)
#define CUDA_ERROR(enumerator, name, value) enumerator = (value),
#include "Errors.def"
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TOOLS_EMULATOR_STATUS_H
