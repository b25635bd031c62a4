// RUN: vitattn-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = vitattn.transpose %x {perm = array<i64: 0, 1>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = vitattn.reshape %0 : (tensor<2x2xf32>) -> tensor<4xf32>
  %2 = vitattn.reshape %1 : (tensor<4xf32>) -> tensor<2x2xf32>
  %3 = vitattn.scale %2 {factor = 4.0 : f32} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %4 = vitattn.scale %3 {factor = 0.25 : f32} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %5 = vitattn.concat %4 {axis = 0} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %5 : tensor<2x2xf32>
}

// Equal sizes do not make a transpose an identity.
// CHECK-LABEL: @transposes
// CHECK-NEXT: vitattn.transpose %arg0 {perm = array<i64: 1, 2, 0>}
// CHECK-NEXT: return
func.func @transposes(%x: tensor<2x2x2xf32>) -> tensor<2x2x2xf32> {
  %0 = vitattn.transpose %x {perm = array<i64: 1, 0, 2>} : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %1 = vitattn.transpose %0 {perm = array<i64: 0, 2, 1>} : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  return %1 : tensor<2x2x2xf32>
}

// CHECK-LABEL: @transposed_rhs
// CHECK-NEXT: vitattn.matmul %arg0, %arg0 {transpose_rhs}
func.func @transposed_rhs(%x: tensor<2x3xf32>) -> tensor<2x2xf32> {
  %0 = vitattn.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = vitattn.matmul %x, %0 : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// The product of these factors would be 0.
// CHECK-LABEL: @tiny_scales
// CHECK-COUNT-2: vitattn.scale
func.func @tiny_scales(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = vitattn.scale %x {factor = 1.0e-30 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = vitattn.scale %0 {factor = 1.0e-30 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: @unread_weights
// CHECK-NEXT: %output = vitattn.attention
func.func @unread_weights(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %o, %p = vitattn.attention %x, %x, %x {scale = 1.0 : f32} : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x2xf32>)
  return %o : tensor<2x3xf32>
}
