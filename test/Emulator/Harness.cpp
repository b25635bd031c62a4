//===- Harness.cpp - Runs scraps of PTX on the emulator -------------------===//

#include "Harness.h"

#include <algorithm>

using namespace mlir::vitattn::emulator;

/// Each launch has the next seed.
static constexpr int kSchedules = 8;

EmulatedDriver::EmulatedDriver() {
  // After this, the name "libcuda.so.1" means the emulator.
  void *library = dlopen(EMULATOR_PATH, RTLD_NOW);
  EXPECT_TRUE(library && load());
#define CUDA_FUNCTION(member, symbol, ...)                                     \
  (member) = reinterpret_cast<decltype(member)>(dlsym(library, #symbol));
  CUDA_FUNCTION(countLiveObjects, cuEmulatorLiveObjects)
  CUDA_FUNCTION(clearFault, cuEmulatorClearFault)
#include "emulator/ExtraFunctions.def"
}

void EmulatorTest::selectGPU(const char *name) {
  setenv("VITATTN_EMULATED_GPU", name, /*replace=*/1);
  ASSERT_EQ(driver.init(0), Success);
}

void EmulatorTest::SetUp() {
  selectGPU("sm_90a");
  ASSERT_EQ(driver.retainContext(&context, 0), Success);
  ASSERT_EQ(driver.pushContext(context), Success);
  ASSERT_EQ(driver.allocate(&buffer, 4 * kWords), Success);
  uint64_t sizes[] = {32, kWords / 32}, stride = 128;
  uint32_t box[] = {32, 4}, steps[] = {1, 1};
  ASSERT_EQ(driver.encodeTensorMap(&map, cuda::kTensorMapUInt32, 2,
                                   std::bit_cast<void *>(buffer), sizes,
                                   &stride, box, steps, 0, 0, 0, 0),
            Success);
}

void EmulatorTest::TearDown() {
  for (Handle module : modules)
    EXPECT_EQ(driver.unloadModule(module), Success);
  EXPECT_EQ(driver.free(buffer), Success);
  EXPECT_EQ(driver.popContext(nullptr), Success);
  EXPECT_EQ(driver.releaseContext(0), Success);
  EXPECT_EQ(driver.countLiveObjects(), 0);
}

std::string EmulatorTest::wrap(const std::string &body,
                               const std::string &target,
                               const std::string &directives) {
  std::string head = ".version 8.0\n.target " + target + R"(
    .address_size 64
    .extern .shared .align 1024 .b8 arena[];
    .entry test(.param .u64 out, .param .align 64 .b8 map[128]) )" +
                     directives + R"( {
    .shared .b64 bar0;
    .shared .b64 bar1;
    .reg .pred %first, %warp0, %p<4>;
    .reg .b16 %h<4>;
    .reg .b32 %t, %s, %slot, %r<16>;
    .reg .b64 %out, %mine, %map, %d<4>;
    mov.u32 %t, %tid.x;
    setp.eq.u32 %first, %t, 0;
    setp.lt.u32 %warp0, %t, 32;
    ld.param.u64 %out, [out];
    mad.wide.u32 %mine, %t, 4, %out;
    mov.u32 %s, arena;
    mad.lo.u32 %slot, %t, 16, %s;
    cvta.param.u64 %map, map;)";
  head.append(99 - std::ranges::count(head, '\n'), '\n');
  return head + body + "\n}";
}

Handle EmulatorTest::load(const std::string &ptx) {
  Handle module = nullptr, kernel = nullptr;
  EXPECT_EQ(driver.loadModule(&module, ptx.c_str()), Success);
  EXPECT_EQ(driver.getFunction(&kernel, module, "test"), Success);
  modules.push_back(module);
  return kernel;
}

int EmulatorTest::launch(Handle kernel, unsigned threads, unsigned blocks,
                         unsigned sharedBytes, Handle stream) {
  void *parameters[] = {&buffer, &map};
  return driver.launch(kernel, blocks, 1, 1, threads, 1, 1, sharedBytes, stream,
                       parameters, nullptr);
}

std::vector<uint32_t> EmulatorTest::download() {
  std::vector<uint32_t> words(kWords);
  EXPECT_EQ(driver.download(words.data(), buffer, 4 * kWords), Success);
  return words;
}

testing::AssertionResult EmulatorTest::passes(const std::string &body,
                                              unsigned threads) {
  return faults(body, Success, "", threads);
}

testing::AssertionResult EmulatorTest::faults(const std::string &body,
                                              Status status,
                                              const std::string &message,
                                              unsigned threads) {
  Handle kernel = load(wrap(body));
  for (int schedule = 0; schedule < kSchedules; ++schedule) {
    testing::internal::CaptureStderr();
    int actual = launch(kernel, threads);
    driver.clearFault();
    std::string text = testing::internal::GetCapturedStderr();
    if (actual != status || text.find(message) == std::string::npos ||
        std::ranges::count(text, '\n') != (status == Success ? 0 : 1))
      return testing::AssertionFailure() << "status " << actual << ": " << text;
  }
  return testing::AssertionSuccess();
}
