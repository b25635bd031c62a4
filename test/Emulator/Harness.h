//===- Harness.h - Runs scraps of PTX on the emulator -----------*- C++ -*-===//

#ifndef VITATTN_TEST_EMULATOR_HARNESS_H
#define VITATTN_TEST_EMULATOR_HARNESS_H

#include "emulator/Status.h"
#include "vitattn/Runtime/CUDADriver.h"

#include <gtest/gtest.h>

#include <bit>
#include <string>
#include <vector>

namespace mlir::vitattn::emulator {

using cuda::Address;
using cuda::Handle;

/// All of the emulator's functions, found as a model finds them.
struct EmulatedDriver : cuda::Driver {
  EmulatedDriver();

#define CUDA_FUNCTION(member, symbol, ...) int (*member)(__VA_ARGS__) = nullptr;
#include "emulator/ExtraFunctions.def"
  int (*countLiveObjects)() = nullptr;
  void (*clearFault)() = nullptr;
};

/// Has a current context and a buffer, and checks that a test leaks nothing.
class EmulatorTest : public testing::Test {
protected:
  static constexpr size_t kWords = 1024;
  static constexpr unsigned kSharedBytes = 8192;

  void SetUp() override;
  void TearDown() override;

  void selectGPU(const char *name);

  /// Wraps `body` in a kernel, "test", where it starts at line 100 and can use:
  ///   %t, %first      the thread's index, and whether that is 0
  ///   %warp0          whether it is in the first warp
  ///   %out, %mine     the buffer, and the thread's word of it
  ///   %s, %slot       shared memory, and the thread's 16 bytes of it
  ///   %map            a tensor map of the buffer, with a box of 512 bytes
  ///   bar0, bar1      room for mbarriers
  ///   %p0.., %h0.., %r0.., %d0..   predicates, and registers of 16 to 64 bits
  static std::string wrap(const std::string &body,
                          const std::string &target = "sm_90a",
                          const std::string &directives = "");
  /// Loads a kernel, which lasts until the end of the test.
  Handle load(const std::string &ptx);
  int launch(Handle kernel, unsigned threads, unsigned blocks = 1,
             unsigned sharedBytes = kSharedBytes, Handle stream = nullptr);
  std::vector<uint32_t> download();

  /// Whether `body` runs without a fault, under several schedules.
  testing::AssertionResult passes(const std::string &body,
                                  unsigned threads = 64);
  /// Whether it fails under each, with one line that has `message` in it.
  testing::AssertionResult faults(const std::string &body, Status status,
                                  const std::string &message,
                                  unsigned threads = 64);

  EmulatedDriver driver;
  Handle context = nullptr;
  Address buffer = 0;
  cuda::TensorMap map{};

private:
  std::vector<Handle> modules;
};

} // namespace mlir::vitattn::emulator

#endif // VITATTN_TEST_EMULATOR_HARNESS_H
