// RUN: vitattn-opt %s --vitattn-fuse-attention=remarks --verify-diagnostics | FileCheck %s

!t = tensor<4x4xf32>

// CHECK-LABEL: @returns_weights
// CHECK-NEXT: %output, %weights = vitattn.attention %arg0, %arg1, %arg2 with(%arg3) {scale = 5.000000e-01 : f32}
// CHECK: arith.addf
// CHECK: return %output, %weights
func.func @returns_weights(%q: !t, %k: !t, %v: !t, %bias: tensor<4xf32>) -> (!t, !t) {
  %s = vitattn.matmul %q, %k {transpose_rhs} : (!t, !t) -> !t
  %z = vitattn.scale %s {factor = 0.5 : f32} : (!t) -> !t
  %b = vitattn.elementwise %bias, %z : (tensor<4xf32>, !t) -> !t {
  ^bb0(%x: f32, %y: f32):
    %sum = arith.addf %x, %y : f32
    vitattn.yield %sum : f32
  }
  // expected-remark @+1 {{softmax fused into attention}}
  %p = vitattn.softmax %b {axis = 1} : (!t) -> !t
  %o = vitattn.matmul %p, %v : (!t, !t) -> !t
  return %o, %p : !t, !t
}

// CHECK-LABEL: @untransposed_keys
// CHECK-NEXT: %[[K:.*]] = vitattn.view %arg1 {layout = #vitattn.layout<[4:1, 4:4]>}
// CHECK-NEXT: %output = vitattn.attention %arg0, %[[K]], %arg2 {scale = 1.000000e+00 : f32}
func.func @untransposed_keys(%q: !t, %k: !t, %v: !t) -> !t {
  %s = vitattn.matmul %q, %k : (!t, !t) -> !t
  // expected-remark @+1 {{softmax fused into attention}}
  %p = vitattn.softmax %s {axis = -1} : (!t) -> !t
  %o = vitattn.matmul %p, %v : (!t, !t) -> !t
  return %o : !t
}

// CHECK-LABEL: @returns_scores
// CHECK-NEXT: %[[S:.*]] = vitattn.matmul
// CHECK-NEXT: %output = vitattn.attention
// CHECK-NEXT: return %output, %[[S]]
func.func @returns_scores(%x: !t) -> (!t, !t) {
  %s = vitattn.matmul %x, %x {transpose_rhs} : (!t, !t) -> !t
  // expected-remark @+1 {{softmax fused into attention}}
  %p = vitattn.softmax %s {axis = -1} : (!t) -> !t
  %o = vitattn.matmul %p, %x : (!t, !t) -> !t
  return %o, %s : !t, !t
}

// CHECK-LABEL: @near_misses
// CHECK-NOT: vitattn.attention
func.func @near_misses(%x: !t, %many: tensor<3x4x4xf32>) -> (!t, !t, !t, !t, tensor<3x4x4xf32>) {
  %s0 = vitattn.matmul %x, %x : (!t, !t) -> !t
  // expected-remark @+1 {{softmax not fused: it is not over the last axis}}
  %p0 = vitattn.softmax %s0 {axis = -2} : (!t) -> !t
  %o0 = vitattn.matmul %p0, %x : (!t, !t) -> !t

  %s2 = vitattn.matmul %x, %x : (!t, !t) -> !t
  %t2 = vitattn.transpose %s2 {perm = array<i64: 1, 0>} : (!t) -> !t
  // expected-remark @+1 {{its input is not a matmul followed only by scales, biases and masks}}
  %p2 = vitattn.softmax %t2 {axis = -1} : (!t) -> !t
  %o2 = vitattn.matmul %p2, %x : (!t, !t) -> !t

  %s3 = vitattn.matmul %x, %x : (!t, !t) -> !t
  // expected-remark @+1 {{its result is not the left operand of a matmul}}
  %p3 = vitattn.softmax %s3 {axis = -1} : (!t) -> !t
  %o3 = vitattn.matmul %x, %p3 : (!t, !t) -> !t

  %s4 = vitattn.matmul %x, %x : (!t, !t) -> !t
  // expected-remark @+1 {{the values are computed from its weights}}
  %p4 = vitattn.softmax %s4 {axis = -1} : (!t) -> !t
  %o4 = vitattn.matmul %p4, %p4 : (!t, !t) -> !t

  %s5 = vitattn.matmul %x, %x : (!t, !t) -> !t
  // expected-remark @+1 {{its weights are broadcast over several sets of values}}
  %p5 = vitattn.softmax %s5 {axis = -1} : (!t) -> !t
  %o5 = vitattn.matmul %p5, %many : (!t, tensor<3x4x4xf32>) -> tensor<3x4x4xf32>
  return %o0, %o2, %o3, %o4, %o5 : !t, !t, !t, !t, tensor<3x4x4xf32>
}
