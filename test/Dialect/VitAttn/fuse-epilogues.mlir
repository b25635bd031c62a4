// RUN: vitattn-opt %s --vitattn-compose-views --vitattn-fuse-epilogues | FileCheck %s

!t = tensor<4x4xf32>

// The residual is read through the inverse of the transpose.
// CHECK-LABEL: @through_a_view
// CHECK-NEXT: %[[R:.*]] = vitattn.view %arg2 {layout = #vitattn.layout<[4:1, 4:4]>}
// CHECK-NEXT: %[[Y:.*]] = vitattn.linear %arg0, %arg1 with(%[[R]])
// CHECK: arith.mulf
// CHECK: arith.subf
// CHECK: vitattn.view %[[Y]]
// CHECK-NEXT: return
func.func @through_a_view(%x: !t, %w: !t, %residual: !t) -> !t {
  %0 = vitattn.matmul %x, %w : (!t, !t) -> !t
  %1 = vitattn.scale %0 {factor = 2.0 : f32} : (!t) -> !t
  %2 = vitattn.transpose %1 {perm = array<i64: 1, 0>} : (!t) -> !t
  %3 = vitattn.elementwise %residual, %2 : (!t, !t) -> !t {
  ^bb0(%a: f32, %b: f32):
    %difference = arith.subf %a, %b : f32
    vitattn.yield %difference : f32
  }
  return %3 : !t
}

// CHECK-LABEL: @second_user
// CHECK-NOT: epilogue
// CHECK: vitattn.scale
func.func @second_user(%x: !t) -> (!t, !t) {
  %0 = vitattn.linear %x, %x : (!t, !t) -> !t
  %1 = vitattn.scale %0 {factor = 2.0 : f32} : (!t) -> !t
  return %0, %1 : !t, !t
}
