// RUN: vitattn-opt %s --split-input-file --vitattn-set-target='cpu=x86-64-v3 precision=i16' \
// RUN:   --vitattn-graph-to-exec --vitattn-assign-formats --vitattn-insert-quantize | FileCheck %s

// A constant needs no kernel, and comes with a balance for its input. Other weights get
// theirs from a reduction, so only linears with the same weights share converted rows.
// CHECK: exec.program
// CHECK-DAG: %[[W:.*]], %[[BALANCE:.*]] = exec.constant {{.*}} -> !exec.buffer<#i16_format>, !exec.buffer
// CHECK-DAG: exec.dispatch @balance{{.*}}(%arg1, %[[FOUND:.*]]) :
// CHECK: exec.dispatch @quantize_0(%arg0, %[[BALANCE]], %[[BALANCED:.*]]) :
// CHECK-NEXT: exec.dispatch @matmul_0(%[[BALANCED]], %[[W]], %arg2)
// CHECK: exec.dispatch @quantize_1(%arg1, %[[FOUND]], %[[PANELS:.*]]) :
// CHECK: exec.dispatch @quantize_2(%arg0, %[[FOUND]], %[[ROWS:.*]]) :
// CHECK-NEXT: exec.dispatch @matmul_1(%[[ROWS]], %[[PANELS]], %arg3)
// CHECK-NEXT: exec.dispatch @matmul_2(%[[ROWS]], %[[PANELS]], %arg4)
!square = tensor<64x64xf32>
func.func @linears(%x: !square, %w1: !square) -> (!square, !square, !square) {
  %w0 = arith.constant dense<1.0> : !square
  %packed = vitattn.pack %w0 : (!square) -> tensor<64x64xf32, #vitattn.packed<16>>
  %0 = vitattn.linear %x, %packed : (!square, tensor<64x64xf32, #vitattn.packed<16>>) -> !square
  %1 = vitattn.linear %x, %w1 : (!square, !square) -> !square
  %2 = vitattn.linear %x, %w1 : (!square, !square) -> !square
  return %0, %1, %2 : !square, !square, !square
}

// -----

// Keys and values go into one buffer, in the blocks that the attention takes.
// CHECK: exec.quantize {{.*}}<heads>{{.*}} tile = {{.}}[[#KEYS:]],
// CHECK: exec.attention {{.*}} quantized_heads, {{.*}} task = {{.}}[[#KEYS]],
// CHECK: exec.dispatch @quantize_0(%arg1, %arg2, %[[HEADS:.*]]) :
// CHECK-NEXT: exec.dispatch @attention_0(%arg0, %arg1, %arg2, %[[HEADS]], %arg3)
!heads = tensor<2x500x32xf32>
func.func @attention(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %0 = vitattn.attention %q, %k, %v {scale = 1.0 : f32} : (!heads, !heads, !heads) -> !heads
  return %0 : !heads
}
