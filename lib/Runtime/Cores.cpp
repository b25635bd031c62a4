//===- Cores.cpp - How many cores a process may use -----------------------===//
//
// A container often sees all of its host's cores but may use the time of only a
// few. A thread for each core would spend that early in every period, and then
// all of them would be stopped until the next.
//
//===----------------------------------------------------------------------===//

#include "vitattn/Runtime/Cores.h"

#include "vitattn/Runtime/Interface.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sched.h>

using namespace mlir::vitattn::runtime;

/// Calls `visit` on each line, without its end. A missing file has none.
template <typename Visitor>
static void forEachLine(const char *path, Visitor visit) {
  FILE *file = std::fopen(path, "re");
  if (!file)
    return;
  char *line = nullptr;
  for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
    line[std::strcspn(line, "\n")] = '\0';
    visit(line);
  }
  std::free(line);
  std::fclose(file);
}

/// Removes the text up to a separator from `rest`, and returns it.
static const char *take(char *&rest, const char *separator = " ") {
  return rest ? strsep(&rest, separator) : "";
}

static bool namesCPU(char *controllers) {
  while (controllers)
    if (std::strcmp(take(controllers, ","), "cpu") == 0)
      return true;
  return false;
}

/// Returns a word of a one-line file as a number, or 0 for "max" and "-1".
[[gnu::noinline]] static uint64_t readNumber(const char *folder,
                                             const char *name, int position) {
  char path[PATH_MAX];
  uint64_t number = 0;
  if (std::snprintf(path, sizeof(path), "%s/%s", folder, name) >= PATH_MAX)
    return 0;
  forEachLine(path, [&](char *rest) {
    if (position > 0)
      take(rest);
    // In a newer C library `strtoll` is a symbol that older ones lack.
    for (const char *digit = take(rest); *digit >= '0' && *digit <= '9';)
      number = number * 10 + (*digit++ - '0');
  });
  return number;
}

/// Returns the least quota from the cgroup at `mount` down to `path` in it.
static uint64_t readQuotas(const char *mount, const char *path, bool isV2) {
  char folder[PATH_MAX];
  std::snprintf(folder, sizeof(folder), "%s%s", mount, path);
  uint64_t least = kMaxThreads;
  while (true) {
    uint64_t quota =
        readNumber(folder, isV2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period =
        readNumber(folder, isV2 ? "cpu.max" : "cpu.cfs_period_us", isV2);
    if (quota > 0 && period > 0)
      least = std::min(least, (quota - 1) / period + 1);
    char *slash = std::strrchr(folder, '/');
    if (!slash || size_t(slash - folder) < std::strlen(mount))
      return least;
    *slash = '\0';
  }
}

/// Returns the part of a cgroup's path that is below `root`. A container's
/// mount starts at its own cgroup, which is all that it can see of any other.
static const char *skipRoot(const char *path, const char *root) {
  size_t length = std::strcmp(root, "/") == 0 ? 0 : std::strlen(root);
  return std::strncmp(path, root, length) == 0 && path[length] == '/' &&
                 std::strncmp(path + length, "/..", 3) != 0
             ? path + length
             : "";
}

int mlir::vitattn::runtime::findCPUQuota(const char *cgroups,
                                         const char *mounts) {
  uint64_t least = kMaxThreads;
  // ID:CONTROLLERS:PATH, where version 2 lists no controllers.
  forEachLine(cgroups, [&](char *path) {
    take(path, ":");
    char *controllers = strsep(&path, ":");
    bool isV2 = path && *controllers == '\0';
    if (!path || !(isV2 || namesCPU(controllers)))
      return;
    // ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE OPTIONS
    forEachLine(mounts, [&](char *rest) {
      for (int field = 0; field < 3; ++field)
        take(rest);
      const char *root = take(rest), *mount = take(rest);
      while (rest && std::strcmp(take(rest), "-") != 0) {
      }
      const char *type = take(rest);
      take(rest);
      if (std::strcmp(type, isV2 ? "cgroup2" : "cgroup") == 0 &&
          (isV2 || namesCPU(rest)))
        least = std::min(least, readQuotas(mount, skipRoot(path, root), isV2));
    });
  });
  return int(least);
}

int mlir::vitattn::runtime::countAllowedCores() {
  // The mask must have room for every core that the kernel supports.
  constexpr int kMaxKernelCores = 8192;
  cpu_set_t mask[kMaxKernelCores / CPU_SETSIZE];
  if (sched_getaffinity(0, sizeof(mask), mask) != 0)
    return 1;
  return CPU_COUNT_S(sizeof(mask), mask);
}

int mlir::vitattn::runtime::countUsableCores() {
  return std::min(countAllowedCores(),
                  findCPUQuota("/proc/self/cgroup", "/proc/self/mountinfo"));
}
