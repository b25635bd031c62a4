// RUN: vitattn-opt %s --vitattn-fold-gains --cse | FileCheck %s

!x = tensor<2x2xf32>
!c = tensor<2xf32>

// CHECK-LABEL: @layer_norm
// CHECK: %[[W:.*]] = arith.constant dense<{{.*}}4.000000e+00]]>
// CHECK-NEXT: %[[N:.*]] = vitattn.layer_norm %arg0 {{.*}} -> tensor<2x2xf32>{{$}}
// CHECK-NEXT: %[[GAIN:.*]] = arith.constant {{.*}} : tensor<2x1xf32>
// CHECK-NEXT: %[[SCALED:.*]] = vitattn.rescale %[[W]], %[[GAIN]]
// CHECK-NEXT: %[[B:.*]] = arith.constant dense<[1.100000e+01, 1.600000e+01]>
// CHECK-NEXT: vitattn.linear %[[N]], %[[SCALED]], %[[B]]
func.func @layer_norm(%x: !x) -> !x {
  %c = arith.constant dense<[2.0, 3.0]> : !c
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !x
  %n = vitattn.layer_norm %x with(%c, %c) {epsilon = 0.0 : f32} : (!x, !c, !c) -> !x epilogue {
  ^bb0(%v: f32, %gain: f32, %shift: f32):
    %0 = arith.mulf %v, %gain : f32
    %1 = arith.addf %0, %shift : f32
    vitattn.yield %1 : f32
  }
  %y = vitattn.linear %n, %w : (!x, !x) -> !x
  return %y : !x
}

// CHECK-LABEL: @layer_scale
// CHECK: %[[SCALED:.*]] = vitattn.rescale {{.*}} tensor<2xf32>)
// CHECK-NEXT: %[[B:.*]] = arith.constant dense<[4.000000e+00, 9.000000e+00]>
// CHECK-NEXT: vitattn.linear %arg0, %[[SCALED]], %[[B]] with(%arg0)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.addf
// CHECK-NEXT: vitattn.yield
func.func @layer_scale(%x: !x) -> !x {
  %c = arith.constant dense<[2.0, 3.0]> : !c
  %w = arith.constant dense<1.0> : !x
  %y = vitattn.linear %x, %w, %c with(%c, %x) : (!x, !x, !c, !c, !x) -> !x epilogue {
  ^bb0(%v: f32, %gain: f32, %residual: f32):
    %0 = arith.mulf %gain, %v : f32
    %1 = arith.addf %residual, %0 : f32
    vitattn.yield %1 : f32
  }
  return %y : !x
}

// Another user, a transpose, a weight that is an argument, and a gain by rows.
// CHECK-LABEL: @near_misses
// CHECK-NOT: vitattn.rescale
// CHECK: return
func.func @near_misses(%x: !x) -> (!x, !x, !x, !x, !x) {
  %c = arith.constant dense<[2.0, 3.0]> : !c
  %rows = arith.constant dense<[[2.0], [3.0]]> : tensor<2x1xf32>
  %w = arith.constant dense<1.0> : !x
  %n0 = vitattn.layer_norm %x with(%c) {epsilon = 0.0 : f32} : (!x, !c) -> !x epilogue {
  ^bb0(%v: f32, %gain: f32):
    %0 = arith.mulf %v, %gain : f32
    vitattn.yield %0 : f32
  }
  %y0 = vitattn.linear %n0, %w : (!x, !x) -> !x
  %n1 = vitattn.layer_norm %x with(%c) {epsilon = 1.0 : f32} : (!x, !c) -> !x epilogue {
  ^bb0(%v: f32, %gain: f32):
    %0 = arith.mulf %v, %gain : f32
    vitattn.yield %0 : f32
  }
  %t = vitattn.transpose %n1 {perm = array<i64: 1, 0>} : (!x) -> !x
  %y1 = vitattn.linear %t, %w : (!x, !x) -> !x
  %y2 = vitattn.linear %x, %x with(%c) : (!x, !x, !c) -> !x epilogue {
  ^bb0(%v: f32, %gain: f32):
    %0 = arith.mulf %v, %gain : f32
    vitattn.yield %0 : f32
  }
  %y3 = vitattn.linear %x, %w with(%rows) : (!x, !x, tensor<2x1xf32>) -> !x epilogue {
  ^bb0(%v: f32, %gain: f32):
    %0 = arith.mulf %v, %gain : f32
    vitattn.yield %0 : f32
  }
  return %n0, %y0, %y1, %y2, %y3 : !x, !x, !x, !x, !x
}
