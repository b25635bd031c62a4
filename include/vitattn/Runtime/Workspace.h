//===- Workspace.h - Memory for a model's buffers ---------------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_WORKSPACE_H
#define VITATTN_RUNTIME_WORKSPACE_H

#include <cstdlib>
#include <sys/mman.h>

namespace mlir::vitattn::runtime {

inline constexpr size_t kCacheLine = 64;

/// Returns memory to be released by `free`, or null. A large workspace asks for
/// huge pages, which spare the kernels most TLB misses.
inline void *allocateWorkspace(size_t bytes) {
  constexpr size_t kHugePage = size_t(2) << 20;
  size_t unit = bytes >= kHugePage / 4 ? kHugePage : kCacheLine;
  bytes = (bytes + unit - 1) / unit * unit;
  void *memory = std::aligned_alloc(unit, bytes);
  if (memory && unit == kHugePage)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_WORKSPACE_H
