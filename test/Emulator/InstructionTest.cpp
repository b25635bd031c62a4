//===- InstructionTest.cpp - Corners of ordinary instructions -------------===//

#include "Harness.h"

using namespace mlir::vitattn::emulator;

using Instructions = EmulatorTest;

namespace {
/// Code that leaves `result` in %r0 of lane 5.
struct Example {
  const char *code;
  uint32_t result;
};
} // namespace

static constexpr Example kExamples[] = {
    {"mul.hi.s32 %r0, -2, 3;", 0xFFFFFFFF},
    {"mul.hi.u64 %d0, -1, 9; cvt.u32.u64 %r0, %d0;", 8},
    {"mad.wide.s32 %d0, -1, %t, 2; mov.b64 {_, %r0}, %d0;", 0xFFFFFFFF},
    {"mul.wide.u16 %r0, 0xFFFF, 2;", 0x1FFFE},
    {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
    {"rem.s32 %r0, -7, %t;", uint32_t(-2)},
    {"min.s16 %h0, -1, 1; cvt.u32.u16 %r0, %h0;", 0xFFFF},
    {"add.s16x2 %r0, 0x1FFFF, 0x10002;", 0x20001},
    {"abs.s32 %r0, -3;", 3},
    {"shl.b32 %r0, 1, 32;", 0},
    {"shr.s32 %r0, -8, 99;", 0xFFFFFFFF},
    {"shf.l.wrap.b32 %r0, 0xF0000000, 1, 36;", 0x1F},
    {"shf.r.clamp.b32 %r0, 1, 2, 36;", 2},
    {"bfe.s32 %r0, 0xA0, 4, 4;", uint32_t(-6)},
    {"bfe.u32 %r0, -1, 28, 8;", 15},
    {"bfi.b32 %r0, 0, -1, 4, 8;", 0xFFFFF00F},
    {"prmt.b32 %r0, 0x03020180, 0x07060504, 0x8174U;", 0xFF010704},
    {"prmt.b32.f4e %r0, 0x03020100, 0x07060504, 7;", 0x06050403},
    {"mov.b16 %h0, -1; mov.b16 %h1, 2; mov.b32 %r0, {%h0, %h1};", 0x2FFFF},
    {"{ .reg .b32 %t; mov.b32 %t, 9; } mov.b32 %r0, %t;", 5},
    {"st.shared.b8 [%slot], 0x80; ld.shared.s8 %d0, [%slot];"
     "mov.b64 {_, %r0}, %d0;",
     0xFFFFFFFF},
    {"cvt.s32.s8 %r0, 0x180;", uint32_t(-128)},
    {"setp.lo.u32 %p0, -1, 1; selp.b32 %r0, 1, 0, %p0;", 0},
    {"setp.lt.and.s32 %p0|%p1, 2, 1, !%first; selp.b32 %r0, 1, 0, %p1;", 1},
    {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 0, %p0;", 0},
    {"setp.neu.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 0, %p0;", 1},
    {"mov.pred %p0, -1; xor.pred %p0, %p0, %warp0; not.pred %p0, %p0;"
     "selp.b32 %r0, 1, 0, %p0;",
     1},
    {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
    {"mul.ftz.f32 %r0, 0f80800000, 0f3F000000;", 0x80000000},
    {"max.f32 %r0, 0f7FC00000, 0fBF800000;", 0xBF800000},
    {"max.NaN.f32 %r0, 0f7FC00000, 0fBF800000;", 0x7FFFFFFF},
    {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
    {"copysign.f32 %r0, 0fBF800000, 0f40000000;", 0xC0000000},
    {"mov.b32 %r1, 0x3F80C000; add.rn.bf16x2 %r0, %r1, %r1;", 0x4000C080},
    {"mov.b16 %h0, 1; cvt.f32.f16 %r0, %h0;", 0x33800000},
    {"cvt.rzi.u32.f32 %r0, 0fBF800000;", 0},
    {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
    {"cvt.rpi.f32.f32 %r0, 0fBF000000;", 0x80000000},
    {"cvt.rz.f32.s32 %r0, 0x7FFFFFFF;", 0x4EFFFFFF},
    {"cvt.rn.f32.s64 %r0, 0x1000001000000001;", 0x5D800001},
    {"cvt.sat.f32.f32 %r0, 0f40000000;", 0x3F800000},
    {"shfl.sync.up.b32 %r0, %t, 2, 0, -1;", 3},
    {"shfl.sync.up.b32 %r0, %t, 2, 0x1C00, -1;", 5},
    {"shfl.sync.down.b32 %r0, %t, 2, 0x1C1F, -1;", 7},
    {"shfl.sync.down.b32 %r1|%p0, %t, 3, 0x1C1F, -1;"
     "selp.b32 %r0, 1, 0, %p0;",
     0},
    {"shfl.sync.idx.b32 %r0, %t, 10, 0x1C1F, -1;", 6},
    {"elect.sync %r0|%p0, -1;", 0},
    {"stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%slot], {%t};"
     "bar.warp.sync -1; ld.shared.b32 %r0, [%s+32];",
     0x50001},
};

TEST_F(Instructions, GiveTheManualsResults) {
  for (auto [code, result] : kExamples) {
    ASSERT_TRUE(passes(std::string(code) + "st.global.b32 [%mine], %r0;", 32))
        << code;
    EXPECT_EQ(download()[5], result) << code;
  }
}

TEST_F(Instructions, Trap) {
  EXPECT_TRUE(
      faults("@%first trap;", LaunchFailed, "thread 0, PTX line 100: trap"));
}

TEST_F(Instructions, UnknownOnesDoNotLoad) {
  for (const char *code :
       {"frobnicate.b32 %r0, %r1;", "add.sat.s32 %r0, %r1, %r2;",
        "add.rz.f32 %r0, %r1, %r2;", "add.s32 %r0, %r1;",
        "add.f64 %d0, %d0, %d0;", "mov.b32 %r16, 0;", "bra nowhere;",
        "{ inner: } bra inner;", "ld.local.b32 %r0, [%d0];",
        "ld.global.v2.b32 %r0, [%d0];", "wgmma.fence.sync.aligned;",
        "fence.proxy.async;", ".reg ;", "mov.b32 [;"}) {
    Handle module = nullptr;
    testing::internal::CaptureStderr();
    EXPECT_EQ(driver.loadModule(&module, wrap(code, "sm_80").c_str()),
              InvalidPTX)
        << code;
    EXPECT_TRUE(testing::internal::GetCapturedStderr().starts_with(
        "error: emulator: PTX line 100: "))
        << code;
  }
}

TEST_F(Instructions, TruncatedTextDoesNotLoad) {
  std::string ptx = wrap("@%first st.global.v2.b32 [%out+8], {%r0, %r1};");
  testing::internal::CaptureStderr();
  for (size_t size = ptx.find(".entry") + 1; size < ptx.size(); ++size) {
    Handle module = nullptr;
    EXPECT_EQ(driver.loadModule(&module, ptx.substr(0, size).c_str()),
              InvalidPTX)
        << size;
  }
  testing::internal::GetCapturedStderr();
}
