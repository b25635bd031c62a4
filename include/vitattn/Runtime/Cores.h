//===- Cores.h - How many cores a process may use ---------------*- C++ -*-===//

#ifndef VITATTN_RUNTIME_CORES_H
#define VITATTN_RUNTIME_CORES_H

namespace mlir::vitattn::runtime {

/// Returns the cores in the calling thread's affinity mask.
int countAllowedCores();

/// Returns the least of those, its cgroups' CPU quotas and `kMaxThreads`.
int countUsableCores();

/// Returns the least CPU quota, rounded up to whole cores, of the cgroups that
/// the file `cgroups` lists and their ancestors, or `kMaxThreads` if that is
/// less. The files have the formats of /proc/self/cgroup and mountinfo.
int findCPUQuota(const char *cgroups, const char *mounts);

} // namespace mlir::vitattn::runtime

#endif // VITATTN_RUNTIME_CORES_H
