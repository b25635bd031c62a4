// RUN: vitattn-opt %s --vitattn-fold-kv-biases --cse | FileCheck %s

!x = tensor<2x2xf32>
!c = tensor<2xf32>
!w = tensor<2x6xf32>

// CHECK-LABEL: @joined
// CHECK: %[[B:.*]] = arith.constant dense<[1.000000e+00, 2.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00]>
// CHECK-NEXT: vitattn.linear %arg0, %arg1, %[[B]]
// CHECK: %[[MOVED:.*]] = arith.constant dense<[2.300000e+01, 3.400000e+01]>
// CHECK-NEXT: vitattn.linear %{{.*}}, %{{.*}}, %[[MOVED]]
func.func @joined(%x: !x, %w: !w) -> !x {
  %b = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : tensor<6xf32>
  %wo = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !x
  %qkv = vitattn.linear %x, %w, %b : (!x, !w, tensor<6xf32>) -> !w
  %q, %k, %v = vitattn.split %qkv {axis = -1} : (!w) -> (!x, !x, !x)
  %o = vitattn.attention %q, %k, %v {scale = 1.0 : f32} : (!x, !x, !x) -> !x
  %y = vitattn.linear %o, %wo : (!x, !x) -> !x
  return %y : !x
}

// Keys that are normalised, keys whose bias differs from key to key, values
// with no linear after them, and values whose weights may sum to 0.
// CHECK-LABEL: @near_misses
// CHECK: %[[B:.*]] = arith.constant dense<[1.000000e+00, 2.000000e+00]>
// CHECK-COUNT-4: vitattn.linear %arg0, %arg{{.}}, %[[B]]
func.func @near_misses(%x: !x, %w0: !x, %w1: !x, %w2: !x, %w3: !x) -> (!x, !x) {
  %b = arith.constant dense<[1.0, 2.0]> : !c
  %wo = arith.constant dense<1.0> : !x
  %k0 = vitattn.linear %x, %w0, %b : (!x, !x, !c) -> !x
  %k1 = vitattn.linear %x, %w1, %b : (!x, !x, !c) -> !x
  %v0 = vitattn.linear %x, %w2, %b : (!x, !x, !c) -> !x
  %v1 = vitattn.linear %x, %w3, %b : (!x, !x, !c) -> !x
  %n = vitattn.layer_norm %k0 {epsilon = 0.0 : f32} : (!x) -> !x
  %t = vitattn.transpose %k1 {perm = array<i64: 1, 0>} : (!x) -> !x
  %o0 = vitattn.attention %x, %n, %v0 {scale = 1.0 : f32} : (!x, !x, !x) -> !x
  %o1 = vitattn.attention %x, %t, %v1 {scale = 1.0 : f32, zero_nan_rows} : (!x, !x, !x) -> !x
  %y = vitattn.linear %o1, %wo : (!x, !x) -> !x
  return %o0, %y : !x, !x
}
