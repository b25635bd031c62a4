//===- DriverTest.cpp - The rules of the driver API -----------------------===//

#include "Harness.h"

#include <functional>
#include <thread>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

using Driver = EmulatorTest;

static const char *const kIncrement = "ld.global.b32 %r0, [%mine];"
                                      "add.u32 %r0, %r0, 2;"
                                      "st.global.b32 [%mine], %r0;";

/// Exits with 0 if the first calls of a process fail as they should.
static void startProcess() {
  EmulatedDriver driver;
  int device = 0;
  setenv("VITATTN_EMULATOR_FAIL", "4", 1);
  setenv("VITATTN_EMULATED_GPU", "none", 1);
  bool isRight = driver.init(0) == NoDevice &&
                 driver.getDevice(&device, 0) == NotInitialized;
  unsetenv("VITATTN_EMULATED_GPU");
  isRight = isRight && driver.init(0) == Success &&
            driver.getDevice(&device, 0) == Unknown &&
            driver.getDevice(&device, 0) == Success &&
            driver.getDevice(&device, 1) == InvalidDevice;
  std::exit(isRight ? 0 : 1);
}

TEST(DriverDeathTest, InitializationAndInjectedFailure) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(startProcess(), testing::ExitedWithCode(0), "");
}

/// Exits with 0 if nothing outlives the context's last user.
static void releaseContext() {
  EmulatedDriver driver;
  Handle context = nullptr;
  Address memory = 0;
  bool isRight = driver.init(0) == Success &&
                 driver.retainContext(&context, 0) == Success &&
                 driver.pushContext(context) == Success &&
                 driver.allocate(&memory, 4) == Success &&
                 driver.releaseContext(0) == Success &&
                 driver.upload(memory, "abc", 4) == ContextIsDestroyed &&
                 driver.retainContext(&context, 0) == Success &&
                 driver.upload(memory, "abc", 4) == InvalidValue;
  std::exit(isRight ? 0 : 1);
}

TEST(DriverDeathTest, TheLastReleaseResetsTheContext) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(releaseContext(), testing::ExitedWithCode(0), "");
}

TEST_F(Driver, AFaultFailsAllLaterWork) {
  Handle harmless = load(wrap(""));
  EXPECT_EQ(launch(load(wrap("ld.global.b32 %r0, [%out+4096];")), 1),
            IllegalAddress);
  Address address = 0;
  EXPECT_EQ(launch(harmless, 1), IllegalAddress);
  EXPECT_EQ(driver.synchronize(nullptr), IllegalAddress);
  EXPECT_EQ(driver.allocate(&address, 4), IllegalAddress);
  driver.clearFault();
  EXPECT_EQ(launch(harmless, 1), Success);
}

TEST_F(Driver, EachThreadNeedsACurrentContext) {
  Handle kernel = load(wrap(""));
  std::thread([&] {
    Address address = 0;
    EXPECT_EQ(driver.allocate(&address, 4), InvalidContext);
    EXPECT_EQ(launch(kernel, 1), InvalidContext);
    EXPECT_EQ(driver.popContext(nullptr), InvalidContext);
  }).join();
  // The retain, the push, the buffer and the module.
  EXPECT_EQ(driver.countLiveObjects(), 4);
}

TEST_F(Driver, AllocationsHaveExactBounds) {
  Address address = 0;
  uint8_t bytes[4] = {};
  EXPECT_EQ(driver.allocate(&address, 0), InvalidValue);
  EXPECT_EQ(driver.allocate(&address, size_t(1) << 50), OutOfMemory);
  ASSERT_EQ(driver.allocate(&address, 3), Success);
  EXPECT_EQ(address % 256, 0U);
  EXPECT_EQ(driver.download(bytes, address, 3), Success);
  EXPECT_EQ(bytes[2], 0xFF);
  EXPECT_EQ(driver.upload(address, bytes, 4), InvalidValue);
  EXPECT_EQ(driver.free(address + 1), InvalidValue);
  EXPECT_EQ(driver.free(address), Success);
  EXPECT_EQ(driver.download(bytes, address, 1), InvalidValue);
  EXPECT_EQ(driver.free(address), InvalidValue);
}

TEST_F(Driver, LaunchLimits) {
  Handle kernel = load(wrap(""));
  void *parameters[] = {&buffer, &map};
  EXPECT_EQ(launch(kernel, 1024), Success);
  EXPECT_EQ(launch(kernel, 1025), InvalidValue);
  EXPECT_EQ(launch(kernel, 1, 0), InvalidValue);
  EXPECT_EQ(driver.launch(kernel, 1, 65536, 1, 1, 1, 1, 0, nullptr, parameters,
                          nullptr),
            InvalidValue);
  EXPECT_EQ(launch(&buffer, 1), InvalidHandle);
  Handle exact = load(wrap("", "sm_80", ".reqntid 64, 1, 1"));
  EXPECT_EQ(launch(exact, 64), Success);
  EXPECT_EQ(launch(exact, 32), InvalidValue);
  Handle bounded = load(wrap("", "sm_80", ".maxntid 64 .minnctapersm 2"));
  EXPECT_EQ(launch(bounded, 32), Success);
  EXPECT_EQ(launch(bounded, 96), InvalidValue);
}

TEST_F(Driver, LargeSharedMemoryMustBeAskedFor) {
  for (auto [name, kilobytes] : {std::pair("sm_90a", 227),
                                 {"sm_80", 163},
                                 {"sm_86", 99},
                                 {"sm_75", 64}}) {
    selectGPU(name);
    Handle kernel = load(wrap("", "sm_75"));
    int limit = kilobytes * 1024, attribute = cuda::kMaxDynamicSharedBytes;
    EXPECT_EQ(launch(kernel, 1, 1, 48 * 1024), Success);
    EXPECT_EQ(launch(kernel, 1, 1, 48 * 1024 + 1), InvalidValue);
    EXPECT_EQ(driver.setFunctionAttribute(kernel, attribute, limit + 1),
              InvalidValue);
    EXPECT_EQ(driver.setFunctionAttribute(kernel, attribute, limit), Success);
    EXPECT_EQ(launch(kernel, 1, 1, limit), Success);
  }
}

TEST_F(Driver, TheDeviceMustRunTheTarget) {
  Handle module = nullptr;
  int minor = 0;
  selectGPU("sm_86");
  EXPECT_EQ(driver.getDeviceAttribute(&minor, cuda::kComputeCapabilityMinor, 0),
            Success);
  EXPECT_EQ(minor, 6);
  EXPECT_EQ(launch(load(wrap("", "sm_80")), 1), Success);
  EXPECT_EQ(driver.loadModule(&module, wrap("").c_str()), InvalidPTX);
  EXPECT_EQ(driver.loadModule(&module, ".version 99.0"), UnsupportedPTXVersion);
}

namespace {
struct MapArguments {
  size_t mapOffset = 0;
  int dataType = cuda::kTensorMapUInt16;
  uint32_t rank = 2;
  Address address = 0;
  uint64_t sizes[6] = {64, 8, 1, 1, 1, 1}, strides[5] = {128};
  uint32_t box[6] = {64, 8, 1, 1, 1, 1}, steps[6] = {1, 1, 1, 1, 1, 1};
  int interleave = 0, swizzle = 3, promotion = 0, fill = 0;
};
} // namespace

TEST_F(Driver, TensorMapConstraints) {
  auto encode = [&](void (*change)(MapArguments &)) {
    MapArguments a{.address = buffer};
    change(a);
    cuda::TensorMap maps[2];
    return driver.encodeTensorMap(
        std::bit_cast<cuda::TensorMap *>(uintptr_t(maps) + a.mapOffset),
        a.dataType, a.rank, std::bit_cast<void *>(a.address), a.sizes,
        a.strides, a.box, a.steps, a.interleave, a.swizzle, a.promotion,
        a.fill);
  };
  void (*const mistakes[])(MapArguments &) = {
      [](auto &a) { a.mapOffset = 32; },
      [](auto &a) { a.dataType = 13; },
      [](auto &a) { a.rank = 0; },
      [](auto &a) { a.rank = 6; },
      [](auto &a) { a.address += 8; },
      [](auto &a) { a.sizes[1] = 0; },
      [](auto &a) { a.sizes[1] = (1ULL << 32) + 1; },
      [](auto &a) { a.strides[0] = 136; },
      [](auto &a) { a.strides[0] = 1ULL << 40; },
      [](auto &a) { a.box[1] = 257; },
      [](auto &a) { a.box[0] = 60; },
      [](auto &a) { a.steps[1] = 9; },
      [](auto &a) { a.interleave = 1; },
      [](auto &a) { a.swizzle = 2; },
      [](auto &a) { a.swizzle = 4; },
      [](auto &a) { a.promotion = 4; },
      [](auto &a) { a.fill = 1; }};
  for (const auto &mistake : mistakes)
    EXPECT_EQ(encode(mistake), InvalidValue) << &mistake - mistakes;
  EXPECT_EQ(encode([](auto &a) { a.rank = 5; }), Success);
  selectGPU("sm_80");
  EXPECT_EQ(encode([](auto &) {}), NotSupported);
}

TEST_F(Driver, CapturedWorkRunsOnlyWithItsGraph) {
  Handle kernel = load(wrap(kIncrement));
  Handle stream = nullptr, pool = nullptr, graph = nullptr,
         executable = nullptr;
  cuda::PoolProperties properties;
  ASSERT_EQ(driver.createPool(&pool, &properties), Success);
  ASSERT_EQ(driver.createStream(&stream, 1), Success);
  ASSERT_EQ(driver.beginCapture(stream, 0), Success);
  Address scratch = 0;
  EXPECT_EQ(driver.allocateAsync(&scratch, 4, pool, stream), Success);
  EXPECT_EQ(driver.copyAsync(scratch, buffer, 4, stream), Success);
  // The parameter changes back before the kernel runs.
  std::swap(buffer, scratch);
  EXPECT_EQ(launch(kernel, 1, 1, 0, stream), Success);
  std::swap(buffer, scratch);
  EXPECT_EQ(driver.copyAsync(buffer, scratch, 4, stream), Success);
  EXPECT_EQ(driver.freeAsync(scratch, stream), Success);
  ASSERT_EQ(driver.endCapture(stream, &graph), Success);
  ASSERT_EQ(driver.instantiateGraph(&executable, graph, 0), Success);
  EXPECT_EQ(driver.destroyGraph(graph), Success);

  for (uint32_t expected : {UINT32_MAX, 1U, 3U}) {
    EXPECT_EQ(download()[0], expected);
    EXPECT_EQ(driver.launchGraph(executable, stream), Success);
  }
  EXPECT_EQ(driver.destroyExecutable(executable), Success);
  EXPECT_EQ(driver.launchGraph(executable, stream), InvalidValue);
  EXPECT_EQ(driver.destroyStream(stream), Success);
  EXPECT_EQ(driver.destroyPool(pool), Success);
}

TEST_F(Driver, IllegalCallsSpoilACapture) {
  Handle kernel = load(wrap(kIncrement)), stream = nullptr, graph = nullptr;
  ASSERT_EQ(driver.createStream(&stream, 0), Success);
  Address word = 0;
  std::pair<std::function<int()>, Status> calls[] = {
      {[&] { return driver.synchronize(stream); }, CaptureUnsupported},
      {driver.synchronizeContext, CaptureUnsupported},
      {[&] { return driver.allocate(&word, 4); }, CaptureUnsupported},
      {[&] { return driver.free(buffer); }, CaptureUnsupported},
      {[&] { return driver.upload(buffer, &word, 4); }, CaptureUnsupported},
      {[&] { return driver.download(&word, buffer, 4); }, CaptureUnsupported},
      {[&] { return launch(kernel, 1); }, CaptureImplicit}};
  for (const auto &[call, status] : calls) {
    ASSERT_EQ(driver.beginCapture(stream, 0), Success);
    EXPECT_EQ(call(), status);
    EXPECT_EQ(launch(kernel, 1, 1, 0, stream), CaptureInvalidated);
    EXPECT_EQ(driver.endCapture(stream, &graph), CaptureInvalidated);
  }
  EXPECT_EQ(driver.endCapture(stream, &graph), IllegalState);
  EXPECT_EQ(driver.beginCapture(nullptr, 0), CaptureUnsupported);
  EXPECT_EQ(driver.destroyStream(stream), Success);
}
