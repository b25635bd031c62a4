// RUN: vitattn-opt %s --split-input-file --vitattn-set-target='gpu=sm_80 precision=f16' \
// RUN:   --vitattn-graph-to-exec --vitattn-store-factors | FileCheck %s

// The weight lies by columns. Only products read the softmax, so it is stored
// in half the bytes; the input of the wide linear takes a kernel.
// CHECK: exec.program
// CHECK: exec.alloc <4096> : !exec.buffer<#f16_format>
// CHECK: exec.dispatch @softmax_0(%arg0, %[[SOFTMAX:.*]]) :
// CHECK: %[[W:.*]] = exec.constant %{{.*}} transposed : {{.*}} -> !exec.buffer<#f16_format>
// CHECK: exec.dispatch @matmul_0(%[[SOFTMAX]], %[[W]], %arg1)
// CHECK: exec.dispatch @quantize_0(%arg0, %[[X:.*]]) :
// CHECK: exec.dispatch @matmul_1(%[[X]], %[[W]], %arg2)
!x = tensor<8x256xf32>
!w = tensor<256x256xf32>
func.func @factors(%x: !x) -> (!x, !x) {
  %w = arith.constant dense<1.0> : !w
  %0 = vitattn.softmax %x {axis = 1} : (!x) -> !x
  %1 = vitattn.linear %0, %w : (!x, !w) -> !x
  %2 = vitattn.linear %x, %w : (!x, !w) -> !x
  return %1, %2 : !x, !x
}

// -----

// Another kind of reader keeps the buffer in f32. A small linear converts it as
// it loads.
// CHECK: exec.program
// CHECK: exec.alloc <2048> : !exec.buffer{{$}}
// CHECK-NOT: @quantize
!x = tensor<8x64xf32>
!w = tensor<64x64xf32>
func.func @shared(%x: !x, %w: !w) -> (!x, !x) {
  %0 = vitattn.softmax %x {axis = 1} : (!x) -> !x
  %1 = vitattn.linear %0, %w : (!x, !w) -> !x
  %2 = vitattn.softmax %0 {axis = 1} : (!x) -> !x
  return %1, %2 : !x, !x
}
