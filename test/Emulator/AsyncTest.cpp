//===- AsyncTest.cpp - Copies in flight, mbarriers and wgmma --------------===//

#include "Harness.h"

using namespace mlir::vitattn::emulator;
using std::string;

using Async = EmulatorTest;

static const string kBarrier = "bar.sync 0;";
static const string kRead = "ld.shared.b32 %r8, [%s];";
static const string kReadOwn = "ld.shared.b32 %r8, [%slot];";
static const string kWriteOwn = "st.shared.b32 [%slot], %t;";

static const string kCopy = "cp.async.cg.shared.global [%slot], [%out], 16;";
static const string kCommit = "cp.async.commit_group;";
static const string kWait = "cp.async.wait_group 0;";

TEST_F(Async, CopiesLandAtTheirWait) {
  string inFlight = "races with the cp.async";
  EXPECT_TRUE(passes(kCopy + kCommit + kWait + kReadOwn + kBarrier + kRead));
  EXPECT_TRUE(passes(kCopy + "cp.async.wait_all;" + kReadOwn));
  EXPECT_TRUE(faults(kCopy + kCommit + kReadOwn, LaunchFailed, inFlight));
  EXPECT_TRUE(faults(kCopy + kCommit + kWriteOwn, LaunchFailed, inFlight));
  EXPECT_TRUE(faults(kCopy + kWait + kReadOwn, LaunchFailed, inFlight));
  EXPECT_TRUE(faults(kCopy + kCommit + kBarrier + kWait + kRead, LaunchFailed,
                     "races"));
  string waitForOlder = "cp.async.wait_group 1;";
  EXPECT_TRUE(passes(kCopy + kCommit + kCommit + waitForOlder + kReadOwn));
  EXPECT_TRUE(faults(kCommit + kCopy + kCommit + waitForOlder + kReadOwn,
                     LaunchFailed, inFlight));
}

TEST_F(Async, CopiesReadOnlyTheirSourceSize) {
  string copy = "cp.async.ca.shared.global [%slot], ";
  EXPECT_TRUE(passes(copy + "[%out+4096], 8, 0;"));
  EXPECT_TRUE(faults(copy + "[%out+4096], 8, 1;", IllegalAddress, "global"));
  EXPECT_TRUE(faults(copy + "[%out+4], 8, 4;", MisalignedAddress, "global"));
  EXPECT_TRUE(faults(copy + "[%out], 8, 9;", IllegalInstruction, "size"));
}

static string initialize(int count) {
  return "@%first mbarrier.init.shared.b64 [bar0], " + std::to_string(count) +
         "; @%first mbarrier.init.shared.b64 [bar1], 1;";
}

static string spin(int parity, const string &barrier = "bar0") {
  return "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, "
         "[" +
         barrier + "], " + std::to_string(parity) + "; @!done bra again; }";
}

static string expectBytes(int bytes) {
  return "@%first mbarrier.arrive.expect_tx.shared.b64 _, [bar0], " +
         std::to_string(bytes) + ";";
}

static string copyTensor(const string &to = "%s", const string &column = "0") {
  return "@%first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::"
         "complete_tx::bytes [" +
         to + "], [%map, {" + column + ", 0}], [bar0];";
}

static const string kSetUp = initialize(1) + kBarrier;
static const string kArrive = "mbarrier.arrive.shared.b64 _, [bar0];";

TEST_F(Async, BarriersOrderOnlyThoseWhoArriveAndWait) {
  string readLast = "ld.shared.b32 %r8, [%s+496];";
  EXPECT_TRUE(passes(initialize(64) + kBarrier + kWriteOwn + kArrive + spin(0) +
                     readLast));
  string firstArrives = "@%first " + kArrive + spin(0);
  EXPECT_TRUE(passes(kSetUp + kWriteOwn + firstArrives + kRead));
  EXPECT_TRUE(faults(kSetUp + kWriteOwn + firstArrives + readLast, LaunchFailed,
                     "races"));
  EXPECT_TRUE(passes(kSetUp + kWriteOwn + "bar.warp.sync -1;" + firstArrives +
                     readLast));
}

TEST_F(Async, MisusedBarriers) {
  EXPECT_TRUE(passes(kSetUp + spin(1)));
  EXPECT_TRUE(
      passes(kSetUp + "mbarrier.try_wait.parity.shared.b64 %p0, [bar0], 0;"));
  EXPECT_TRUE(faults(kSetUp + spin(0), LaunchTimeout, "never completes"));
  EXPECT_TRUE(faults(kSetUp + spin(2), IllegalInstruction, "parity"));
  EXPECT_TRUE(faults(spin(0), LaunchFailed, "no mbarrier is initialized"));
  EXPECT_TRUE(faults(initialize(1) + spin(1), LaunchFailed, "races", 32));
  EXPECT_TRUE(faults(kSetUp + expectBytes(16) + expectBytes(16), LaunchFailed,
                     "too many arrivals"));
}

TEST_F(Async, TensorCopiesLandAtTheWait) {
  string start = kSetUp + expectBytes(512) + copyTensor();
  string inFlight = "races with the tensor copy";
  EXPECT_TRUE(passes(start + spin(0) + kRead));
  EXPECT_TRUE(faults(start + kBarrier + kRead, LaunchFailed, inFlight));
  EXPECT_TRUE(
      faults(start + spin(1) + kBarrier + kRead, LaunchFailed, inFlight));
  string firstWaits = start + "@!%first bra skip;" + spin(0) + "skip:";
  EXPECT_TRUE(passes(firstWaits + kBarrier + kRead));
  EXPECT_TRUE(faults(firstWaits + kRead, LaunchFailed, "races", 32));
  EXPECT_TRUE(faults(start, LaunchFailed, "exits with this tensor copy"));
}

TEST_F(Async, TensorCopiesMustMatchTheExpectedBytes) {
  for (int bytes : {256, 1024})
    EXPECT_TRUE(faults(kSetUp + expectBytes(bytes) + copyTensor() + spin(0),
                       LaunchTimeout, "never completes"));
  string both = copyTensor() + copyTensor("%s+512") + spin(0) + kReadOwn;
  EXPECT_TRUE(passes(kSetUp + expectBytes(1024) + both));
  EXPECT_TRUE(faults(kSetUp + expectBytes(512) + both, LaunchFailed, "races"));
  EXPECT_TRUE(passes(kSetUp +
                     "@%first mbarrier.expect_tx.shared.b64 [bar0], 512;" +
                     expectBytes(512) + both));
}

TEST_F(Async, TensorCopiesAreAlignedAndInside) {
  EXPECT_TRUE(
      faults(kSetUp + copyTensor("%s+64"), MisalignedAddress, "shared"));
  EXPECT_TRUE(faults(kSetUp + copyTensor("%s", "1"), MisalignedAddress, "box"));
  EXPECT_TRUE(faults(kSetUp + copyTensor("%s+7808"), IllegalAddress, "shared"));
  map = {};
  EXPECT_TRUE(faults(kSetUp + copyTensor(), IllegalInstruction, "tensor map"));
}

TEST_F(Async, AStageIsRefilledOnlyOnceItsReadersAreDone) {
  string fill = expectBytes(512) + copyTensor();
  string consume = kSetUp + fill + spin(0) + kBarrier + "@!%warp0 " + kRead;
  string handBack = "setp.eq.u32 %p0, %t, 32; bar.warp.sync -1;"
                    "@%p0 mbarrier.arrive.shared.b64 _, [bar1];" +
                    spin(0, "bar1");
  string fence = "fence.proxy.async;";
  EXPECT_TRUE(passes(consume + fence + handBack + fill + spin(1) + kRead));
  EXPECT_TRUE(faults(consume + handBack + fill + spin(1), LaunchFailed,
                     "no fence.proxy.async between the tensor copy"));
  EXPECT_TRUE(faults(consume + fill + spin(1), LaunchFailed, "races"));
}

/// B is the first 256 bytes of shared memory, without a swizzle.
static const string kDescribe =
    "shr.u32 %r9, %s, 4; or.b32 %r9, %r9, 0x80000; cvt.u64.u32 %d0, %r9;";
static const string kFence = "wgmma.fence.sync.aligned;";
static const string kMultiply =
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%r0, %r1, %r2, %r3}, "
    "{%r4, %r5, %r6, %r7}, %d0, 1, 1, 1, 0; wgmma.commit_group.sync.aligned;";
static const string kStart = kDescribe + kFence + kMultiply;
static const string kFinish = "wgmma.wait_group.sync.aligned 0;";

TEST_F(Async, AccumulatorsAreUsedAfterTheWait) {
  string copy = "mov.b32 %r10, %r3;", use = "st.global.b32 [%mine], %r10;";
  string early = "before its wgmma.wait_group";
  EXPECT_TRUE(passes(kStart + kMultiply + copy + kFinish + use, 128));
  EXPECT_TRUE(faults(kStart + copy + use, LaunchFailed, early, 128));
  EXPECT_TRUE(faults(kStart + kMultiply + "wgmma.wait_group.sync.aligned 1;" +
                         copy + use,
                     LaunchFailed, early, 128));
  EXPECT_TRUE(faults(kStart + "mov.b32 %r4, %r0;" + kFence + kMultiply,
                     LaunchFailed, early, 128));
  EXPECT_TRUE(faults(kStart, IllegalInstruction, "four warps"));
}

TEST_F(Async, RegistersAreFencedBeforeAWgmma) {
  auto isUnfenced = [&](const string &body) {
    return faults(body + kMultiply, LaunchFailed, "no wgmma.fence", 128);
  };
  string scale = "add.f32 %r0, %r0, %r0;", compute = "add.u32 %r10, %t, 1;";
  string copy = "mov.b32 %r4, %r10;";
  EXPECT_TRUE(isUnfenced(kDescribe));
  EXPECT_TRUE(isUnfenced(kStart + kFinish + scale));
  EXPECT_TRUE(isUnfenced(kDescribe + kFence + compute + copy));
  EXPECT_TRUE(passes(kStart + kFinish + scale + kFence + kMultiply, 128));
  EXPECT_TRUE(passes(kDescribe + compute + kFence + copy + kMultiply, 128));
}

TEST_F(Async, WgmmaOperandsStayUntilEveryWarpHasWaited) {
  EXPECT_TRUE(passes(kStart + kRead + kFinish + kBarrier + kWriteOwn, 128));
  EXPECT_TRUE(faults(kStart + kBarrier + kFinish + kWriteOwn, LaunchFailed,
                     "races with the wgmma read", 128));
  EXPECT_TRUE(faults(kStart + kFinish + kWriteOwn, LaunchFailed, "races", 128));
}

TEST_F(Async, WgmmaNeedsAProxyFenceAfterOrdinaryWrites) {
  string proxy = "fence.proxy.async.shared::cta;";
  auto isUnfenced = [&](const string &body) {
    return faults(body + kStart, LaunchFailed, "no fence.proxy.async", 128);
  };
  EXPECT_TRUE(passes(kWriteOwn + proxy + kBarrier + kStart, 128));
  EXPECT_TRUE(passes(kWriteOwn + kBarrier + proxy + kStart, 128));
  EXPECT_TRUE(passes(kCopy + kCommit + kWait + proxy + kBarrier + kStart, 128));
  EXPECT_TRUE(
      passes(kSetUp + expectBytes(512) + copyTensor() + spin(0) + kStart, 128));
  EXPECT_TRUE(isUnfenced(kWriteOwn + kBarrier));
  EXPECT_TRUE(isUnfenced(proxy + kWriteOwn + kBarrier));
  EXPECT_TRUE(isUnfenced(kWriteOwn + "@%first " + proxy + kBarrier));
  EXPECT_TRUE(isUnfenced(kWriteOwn + kBarrier + "@%warp0 " + proxy));
  EXPECT_TRUE(isUnfenced(kCopy + kCommit + proxy + kWait + kBarrier));
}
