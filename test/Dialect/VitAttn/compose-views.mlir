// RUN: vitattn-opt %s --vitattn-compose-views | FileCheck %s

// CHECK-LABEL: @heads
// CHECK-NEXT: vitattn.view %arg0 {layout = #vitattn.layout<[2:4, 5:16, 4:1] + 8>}
// CHECK-NEXT: return
func.func @heads(%x: tensor<5x16xf32>) -> tensor<2x5x4xf32> {
  %0:2 = vitattn.split %x {axis = 1} : (tensor<5x16xf32>) -> (tensor<5x8xf32>, tensor<5x8xf32>)
  %1 = vitattn.reshape %0#1 : (tensor<5x8xf32>) -> tensor<5x2x4xf32>
  %2 = vitattn.transpose %1 {perm = array<i64: 1, 0, 2>} : (tensor<5x2x4xf32>) -> tensor<2x5x4xf32>
  return %2 : tensor<2x5x4xf32>
}

// CHECK-LABEL: @split_dimension
// CHECK-NEXT: #vitattn.layout<[(3:1, 2:3)]>
func.func @split_dimension(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %0 = vitattn.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = vitattn.reshape %0 : (tensor<3x2xf32>) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// Rows of 3 cut across rows of 2, which no strides describe.
// CHECK-LABEL: @not_strided
// CHECK-COUNT-2: vitattn.view
func.func @not_strided(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = vitattn.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = vitattn.reshape %0 : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}
