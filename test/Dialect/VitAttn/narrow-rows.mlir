// RUN: vitattn-opt %s --vitattn-compose-views --vitattn-narrow-rows | FileCheck %s

!x = tensor<2x8x4xf32>
!row = tensor<2x1x4xf32>
!qkv = tensor<2x8x12xf32>

// CHECK-LABEL: @class_token
// CHECK-DAG: vitattn.linear %arg0, {{.*}} -> tensor<2x8x8xf32>
// CHECK-DAG: %[[Q:.*]] = vitattn.linear {{.*}} tensor<4x4xf32>) -> tensor<2x1x4xf32>
// CHECK-DAG: %[[BIAS:.*]] = vitattn.view %arg2 {layout = #vitattn.layout<[2:0, 1, 8:1] + 24>}
// CHECK: %[[O:.*]] = vitattn.attention %[[Q]], {{.*}} with(%[[BIAS]]) {{.*}} -> tensor<2x1x4xf32>
// CHECK: %[[X:.*]] = vitattn.view %arg0 {layout = #vitattn.layout<[2:32, 1, 4:1] + 12>}
// CHECK: %[[SUM:.*]] = vitattn.elementwise %[[O]], %[[X]]
// CHECK: %[[N:.*]] = vitattn.layer_norm %[[SUM]]
// CHECK-NEXT: return %[[N]]
func.func @class_token(%x: !x, %w: tensor<4x12xf32>, %bias: tensor<8x8xf32>) -> !row {
  %qkv = vitattn.linear %x, %w : (!x, tensor<4x12xf32>) -> !qkv
  %q, %k, %v = vitattn.split %qkv {axis = -1} : (!qkv) -> (!x, !x, !x)
  %o = vitattn.attention %q, %k, %v with(%bias) {scale = 1.0 : f32} : (!x, !x, !x, tensor<8x8xf32>) -> !x scores {
  ^bb0(%s: f32, %b: f32):
    %0 = arith.addf %s, %b : f32
    vitattn.yield %0 : f32
  }
  %sum = vitattn.elementwise %o, %x : (!x, !x) -> !x {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.addf %a, %b : f32
    vitattn.yield %0 : f32
  }
  %n = vitattn.layer_norm %sum {epsilon = 1.0e-6 : f32} : (!x) -> !x
  %row = vitattn.slice %n {axis = 1, start = 3} : (!x) -> !row
  return %row : !row
}

// CHECK-LABEL: @two_tokens
// CHECK: %[[N:.*]] = vitattn.layer_norm {{.*}} -> tensor<2x2x4xf32>
// CHECK-DAG: vitattn.view %[[N]] {layout = #vitattn.layout<[2:8, 1, 4:1]>}
// CHECK-DAG: vitattn.view %[[N]] {layout = #vitattn.layout<[2:8, 1, 4:1] + 4>}
func.func @two_tokens(%x: !x) -> (!row, !row) {
  %n = vitattn.layer_norm %x {epsilon = 1.0e-6 : f32} : (!x) -> !x
  %first = vitattn.slice %n {axis = 1, start = 1} : (!x) -> !row
  %second = vitattn.slice %n {axis = 1, start = 2} : (!x) -> !row
  return %first, %second : !row, !row
}

// CHECK-LABEL: @another_user
// CHECK-NEXT: vitattn.layer_norm %arg0
func.func @another_user(%x: !x) -> (!row, !x) {
  %n = vitattn.layer_norm %x {epsilon = 1.0e-6 : f32} : (!x) -> !x
  %row = vitattn.slice %n {axis = 1, start = 0} : (!x) -> !row
  return %row, %n : !row, !x
}

// CHECK-LABEL: @most_rows
// CHECK-NEXT: vitattn.layer_norm %arg0
func.func @most_rows(%x: !x) -> tensor<2x7x4xf32> {
  %n = vitattn.layer_norm %x {epsilon = 1.0e-6 : f32} : (!x) -> !x
  %patches = vitattn.slice %n {axis = 1, start = 1} : (!x) -> tensor<2x7x4xf32>
  return %patches : tensor<2x7x4xf32>
}

// CHECK-LABEL: @a_column
// CHECK-NEXT: vitattn.layer_norm %arg0
func.func @a_column(%x: !x) -> tensor<2x8x1xf32> {
  %n = vitattn.layer_norm %x {epsilon = 1.0e-6 : f32} : (!x) -> !x
  %column = vitattn.slice %n {axis = 2, start = 0} : (!x) -> tensor<2x8x1xf32>
  return %column : tensor<2x8x1xf32>
}

// CHECK-LABEL: @softmax_over_tokens
// CHECK-NEXT: vitattn.softmax %arg0
func.func @softmax_over_tokens(%x: !x) -> !row {
  %p = vitattn.softmax %x {axis = 1} : (!x) -> !x
  %row = vitattn.slice %p {axis = 1, start = 0} : (!x) -> !row
  return %row : !row
}
