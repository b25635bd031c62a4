// RUN: vitattn-opt %s --vitattn-fold-scales | FileCheck %s

!t = tensor<4x4xf32>

// CHECK-LABEL: @both_factors
// CHECK-NEXT: %[[K:.*]] = vitattn.view %arg1
// CHECK-NEXT: %[[S:.*]] = vitattn.matmul %arg0, %[[K]]
// CHECK-NEXT: vitattn.scale %[[S]] {factor = 1.250000e-01 : f32}
// CHECK-NEXT: return
func.func @both_factors(%q: !t, %k: !t) -> !t {
  %0 = vitattn.scale %q {factor = 0.5 : f32} : (!t) -> !t
  %1 = vitattn.scale %k {factor = 0.25 : f32} : (!t) -> !t
  %2 = vitattn.transpose %1 {perm = array<i64: 1, 0>} : (!t) -> !t
  %3 = vitattn.matmul %0, %2 : (!t, !t) -> !t
  return %3 : !t
}

// CHECK-LABEL: @into_weights
// CHECK: %[[W:.*]] = vitattn.scale %cst
// CHECK-NEXT: vitattn.linear %arg0, %[[W]], %arg1
func.func @into_weights(%x: !t, %b: tensor<4xf32>) -> !t {
  %w = arith.constant dense<3.0> : !t
  %0 = vitattn.scale %x {factor = 0.5 : f32} : (!t) -> !t
  %1 = vitattn.linear %0, %w, %b : (!t, !t, tensor<4xf32>) -> !t
  return %1 : !t
}
