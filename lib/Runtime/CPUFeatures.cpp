//===- CPUFeatures.cpp - What the running CPU can do ----------------------===//

#include "CPUFeatures.h"

#include "vitattn/Runtime/Status.h"

using namespace mlir::vitattn;

#ifdef __aarch64__
#include <sys/auxv.h>

uint64_t runtime::detectCPUFeatures() {
  uint64_t features = 0;
  int position = 0;
#define AARCH64_FEATURE(name, entry, bit)                                      \
  features |= (getauxval(entry) >> (bit) & 1) << position++;
#include "vitattn/Runtime/CPUFeatures.def"
  return features;
}

#else
#include <cpuid.h>

namespace {
struct CPUIDLeaf {
  CPUIDLeaf(unsigned leaf, unsigned subleaf) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};
} // namespace

uint64_t runtime::detectCPUFeatures() {
  const CPUIDLeaf leaf1(1, 0), leaf7(7, 0), leaf7Sub1(7, 1);
  unsigned enabled = 0;
  if (leaf1.ecx & bit_OSXSAVE)
    __asm__ volatile("xgetbv" : "=a"(enabled) : "c"(0) : "edx");

  uint64_t features = 0;
  int position = 0;
#define X86_FEATURE(name, leaf, reg, bit, xcr0)                                \
  if (((leaf).reg >> (bit) & 1) && (enabled & (xcr0)) == (xcr0))               \
    features |= uint64_t(1) << position;                                       \
  ++position;
#include "vitattn/Runtime/CPUFeatures.def"
  return features;
}
#endif

const char *runtime::getMissingFeatureText(int status) {
  int position = 0;
#define DESCRIBE(name, ...)                                                    \
  if (status == MissingCPUFeature + position++)                                \
    return "this CPU lacks " name "; compile the model with another --cpu";
#ifdef __aarch64__
#define AARCH64_FEATURE DESCRIBE
#else
#define X86_FEATURE DESCRIBE
#endif
#include "vitattn/Runtime/CPUFeatures.def"
  return nullptr;
}
