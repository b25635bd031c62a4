// RUN: vitattn-opt %s --vitattn-fuse-layer-norm | FileCheck %s
// RUN: sed 's/axis = -1/axis = 0/; s/4x1x/1x4x/' %s | vitattn-opt --vitattn-fuse-layer-norm \
// RUN:   | not grep vitattn.layer_norm

!t = tensor<4x4xf32>
!r = tensor<4x1xf32>

// CHECK-LABEL: @spelled_out
// CHECK-NEXT: vitattn.layer_norm %arg0 {epsilon = 2.500000e-01 : f32}
// CHECK-NEXT: return
func.func @spelled_out(%x: !t) -> !t {
  %epsilon = arith.constant dense<0.25> : tensor<f32>
  %mean = vitattn.reduce %x {axis = -1, kind = #vitattn.reduction<mean>} : (!t) -> !r
  %centred = vitattn.elementwise %x, %mean : (!t, !r) -> !t {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.subf %a, %b : f32
    vitattn.yield %0 : f32
  }
  %square = vitattn.elementwise %centred : (!t) -> !t {
  ^bb0(%a: f32):
    %0 = arith.mulf %a, %a : f32
    vitattn.yield %0 : f32
  }
  %variance = vitattn.reduce %square {axis = -1, kind = #vitattn.reduction<mean>} : (!t) -> !r
  %shifted = vitattn.elementwise %variance, %epsilon : (!r, tensor<f32>) -> !r {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.addf %a, %b : f32
    vitattn.yield %0 : f32
  }
  %root = vitattn.elementwise %shifted : (!r) -> !r {
  ^bb0(%a: f32):
    %0 = math.sqrt %a : f32
    vitattn.yield %0 : f32
  }
  %result = vitattn.elementwise %centred, %root : (!t, !r) -> !t {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.divf %a, %b : f32
    vitattn.yield %0 : f32
  }
  return %result : !t
}
