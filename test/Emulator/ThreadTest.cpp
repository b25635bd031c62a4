//===- ThreadTest.cpp - Divergence, bounds and races ----------------------===//

#include "Harness.h"

using namespace mlir::vitattn::emulator;
using std::string;

using Threads = EmulatorTest;

static const string kWrite = "st.shared.b32 [%slot], %t;";
static const string kBarrier = "bar.sync 0;", kWarpSync = "bar.warp.sync -1;";

/// Reads the slot of the thread whose index differs in `bits`.
static string readOther(int bits) {
  return "xor.b32 %r0, %slot, " + std::to_string(16 * bits) +
         "; ld.shared.b32 %r1, [%r0]; st.global.b32 [%mine], %r1;";
}

TEST_F(Threads, LanesMeetAfterLoopsOfDifferentLengths) {
  ASSERT_TRUE(passes(R"(
    mov.u32 %r0, 0; mov.u32 %r1, 0; bra loop;
    after: shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1;
    st.global.b32 [%mine], %r1; ret;
    loop: add.u32 %r1, %r1, %r0; add.u32 %r0, %r0, 1;
    setp.le.u32 %p0, %r0, %t; @%p0 bra loop; bra after;)",
                     40));
  std::vector<uint32_t> words = download();
  for (unsigned thread = 0; thread < 40; ++thread)
    EXPECT_EQ(words[thread], (thread ^ 1) * ((thread ^ 1) + 1) / 2);
  EXPECT_EQ(words[40], UINT32_MAX);
}

TEST_F(Threads, EveryBlockRunsOnceFromAFreshState) {
  Handle kernel = load(wrap(R"(
    ld.shared.b32 %r1, [%s]; st.shared.b32 [%s], %t;
    and.b32 %r1, %r1, %r2; mov.u32 %r2, 0;
    mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, 4, %out;
    ld.global.b32 %r3, [%d0]; add.u32 %r3, %r3, %r1;
    st.global.b32 [%d0], %r3;)"));
  ASSERT_EQ(launch(kernel, 1, kWords), Success);
  EXPECT_EQ(download(), std::vector<uint32_t>(kWords, uint32_t(-2)));
}

TEST_F(Threads, BoundsAndAlignment) {
  EXPECT_TRUE(passes("ld.global.b32 %r0, [%out+4092];"));
  EXPECT_TRUE(faults("ld.global.b8 %h0, [%out+4096];", IllegalAddress,
                     "error: emulator: kernel test, block (0,0,0), thread 0, "
                     "PTX line 100: 1-byte access to global address",
                     1));
  EXPECT_TRUE(faults("st.b32 [%out+-4], %t;", IllegalAddress, "out of bounds"));
  EXPECT_TRUE(faults("ld.global.v2.b32 {%r0, %r1}, [%out+4];",
                     MisalignedAddress, "misaligned"));
  EXPECT_TRUE(faults("ld.global.b32 %r0, [%map];", IllegalAddress, "global"));
  EXPECT_TRUE(faults("ld.b32 %r0, [%map+128];", IllegalAddress, "parameter"));
  EXPECT_TRUE(passes("ld.shared.b32 %r0, [%s+8188];"));
  EXPECT_TRUE(
      faults("ld.shared.b32 %r0, [%s+8192];", IllegalAddress, "shared"));
  EXPECT_TRUE(faults("ld.shared.b32 %r0, [0];", IllegalAddress, "shared"));
  EXPECT_TRUE(
      faults("ld.shared.b32 %r0, [%s+2];", MisalignedAddress, "shared"));
}

TEST_F(Threads, GenericAddressesReachSharedMemory) {
  ASSERT_TRUE(passes(R"(
    cvt.u64.u32 %d0, %slot; cvta.shared.u64 %d0, %d0; st.b32 [%d0], %t;
    cvta.to.shared::cluster.u64 %d0, %d0; ld.shared.b32 %r0, [%d0];
    st.b32 [%mine], %r0;)"));
  EXPECT_EQ(download()[37], 37U);
}

TEST_F(Threads, RacesBetweenWarps) {
  EXPECT_TRUE(passes(kWrite + kBarrier + readOther(32) + kBarrier + kWrite));
  EXPECT_EQ(download()[1], 33U);
  EXPECT_TRUE(
      faults(kWrite + kWarpSync + readOther(32), LaunchFailed, "races"));
  EXPECT_TRUE(faults(readOther(32) + kWrite, LaunchFailed, "races"));
  EXPECT_TRUE(faults("mov.u32 %r0, %laneid; mad.lo.u32 %r0, %r0, 4, %s;"
                     "st.shared.b32 [%r0], %t;",
                     LaunchFailed, "races with the write"));
}

TEST_F(Threads, RacesBetweenLanes) {
  EXPECT_TRUE(passes(kWrite + readOther(0) + kWrite));
  EXPECT_TRUE(passes(kWrite + kWarpSync + readOther(1) + kWarpSync + kWrite));
  EXPECT_TRUE(faults(kWrite + "\n" + readOther(1), LaunchFailed,
                     "line 101: read of shared address 1040 races with the "
                     "write by thread 1 at PTX line 100",
                     32));
  EXPECT_TRUE(faults(readOther(1) + kWrite, LaunchFailed, "with the read"));
  EXPECT_TRUE(
      faults(kWrite + "shfl.sync.idx.b32 %r0, %t, 0, 31, -1;" + readOther(1),
             LaunchFailed, "races"));

  string halves = "setp.lt.u32 %p0, %t, 16; selp.b32 %r2, 0xFFFF, 0xFFFF0000, "
                  "%p0; bar.warp.sync %r2;";
  EXPECT_TRUE(passes(kWrite + halves + readOther(1), 32));
  EXPECT_TRUE(
      faults(kWrite + halves + readOther(16), LaunchFailed, "races", 32));
}

TEST_F(Threads, WritesThatOverlap) {
  EXPECT_TRUE(passes("add.u32 %r0, %s, %t; st.shared.b8 [%r0], %t;"));
  EXPECT_TRUE(passes("st.shared.b32 [%s], 7;", 32));
  EXPECT_TRUE(faults("st.shared.b32 [%s], %t;", LaunchFailed, "races", 32));
  EXPECT_TRUE(faults("@%first st.shared.v2.b64 [%s], {%d0, %d1};"
                     "@!%first ld.shared.b8 %h0, [%s+15];",
                     LaunchFailed, "races"));
}

TEST_F(Threads, EveryLaneReadsAMatrix) {
  string read = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%slot];";
  EXPECT_TRUE(passes(kWrite + kWarpSync + read + kWarpSync + kWrite));
  EXPECT_TRUE(faults(kWrite + read, LaunchFailed, "races with the write"));
  EXPECT_TRUE(faults(read + kWrite, LaunchFailed, "races with the read"));
  EXPECT_TRUE(faults(read, IllegalInstruction, "all 32 lanes", 16));
}

TEST_F(Threads, NamedBarriers) {
  string handOver = "@%warp0 bar.arrive 1, 64; @!%warp0 bar.sync 1, 64;";
  EXPECT_TRUE(passes(kWrite + handOver + "@%warp0 ret;" + readOther(32)));
  EXPECT_TRUE(faults(kWrite + handOver + readOther(32), LaunchFailed, "races"));
  EXPECT_TRUE(faults("bar.sync 16;", IllegalInstruction, "invalid barrier"));
}

TEST_F(Threads, Deadlocks) {
  EXPECT_TRUE(passes("@%warp0 ret;" + kBarrier));
  EXPECT_TRUE(passes("@%first ret;" + kBarrier));
  EXPECT_TRUE(faults("@%warp0 bar.sync 0; @!%warp0 bar.sync 1;", LaunchTimeout,
                     "never reach this barrier"));
  EXPECT_TRUE(faults("@%first bra other; bar.sync 0; ret; other: bar.sync 0;",
                     LaunchTimeout, "the other lanes never reach"));
  EXPECT_TRUE(
      faults("@%first bar.warp.sync -1;", IllegalInstruction, "collective"));
}
