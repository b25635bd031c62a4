// RUN: vitattn-opt %s --vitattn-fuse-elementwise | FileCheck %s

!t = tensor<4x4xf32>

// CHECK-LABEL: @chain
// CHECK-NEXT: vitattn.elementwise %arg0 :
// CHECK: arith.mulf
// CHECK: arith.addf
// CHECK: arith.subf
// CHECK-NOT: vitattn.elementwise
// CHECK: return
func.func @chain(%x: !t) -> !t {
  %three = arith.constant dense<3.0> : tensor<f32>
  %0 = vitattn.scale %x {factor = 0.5 : f32} : (!t) -> !t
  %1 = vitattn.elementwise %0, %x, %three : (!t, !t, tensor<f32>) -> !t {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %sum = arith.addf %a, %b : f32
    %less = arith.subf %sum, %c : f32
    vitattn.yield %less : f32
  }
  return %1 : !t
}

// Joining would compute each product four times.
// CHECK-LABEL: @broadcast
// CHECK-NEXT: vitattn.scale
func.func @broadcast(%x: !t, %row: tensor<4xf32>) -> !t {
  %0 = vitattn.scale %row {factor = 0.5 : f32} : (tensor<4xf32>) -> tensor<4xf32>
  %1 = vitattn.elementwise %x, %0 : (!t, tensor<4xf32>) -> !t {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    vitattn.yield %sum : f32
  }
  return %1 : !t
}
