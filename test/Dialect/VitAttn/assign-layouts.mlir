// RUN: vitattn-opt %s --vitattn-assign-layouts | FileCheck %s

// The projection is stored head by head, for the keys' sake, and the attention
// token by token, straight into the output.
// CHECK-LABEL: @heads
// CHECK: vitattn.linear {{.*}} {vitattn.storage = [#vitattn.layout<[200:64, (4:12800, 64:1)]>]}
// CHECK: vitattn.attention {{.*}} vitattn.storage = [#vitattn.layout<[4:64, 200:256, 64:1]>]
func.func @heads(%x: tensor<200x8xf32>, %w: tensor<8x256xf32>) -> tensor<200x4x64xf32> {
  %0 = vitattn.linear %x, %w : (tensor<200x8xf32>, tensor<8x256xf32>) -> tensor<200x256xf32>
  %1 = vitattn.reshape %0 : (tensor<200x256xf32>) -> tensor<200x4x64xf32>
  %2 = vitattn.transpose %1 {perm = array<i64: 1, 0, 2>} : (tensor<200x4x64xf32>) -> tensor<4x200x64xf32>
  %3 = vitattn.attention %2, %2, %2 {scale = 1.0 : f32} : (tensor<4x200x64xf32>, tensor<4x200x64xf32>, tensor<4x200x64xf32>) -> tensor<4x200x64xf32>
  %4 = vitattn.transpose %3 {perm = array<i64: 1, 0, 2>} : (tensor<4x200x64xf32>) -> tensor<200x4x64xf32>
  return %4 : tensor<200x4x64xf32>
}

// Heads of 59 would have to be stored an element at a time.
// CHECK-LABEL: @odd_heads
// CHECK-NOT: vitattn.storage
func.func @odd_heads(%x: tensor<200x8xf32>, %w: tensor<8x236xf32>) -> tensor<4x200x59xf32> {
  %0 = vitattn.linear %x, %w : (tensor<200x8xf32>, tensor<8x236xf32>) -> tensor<200x236xf32>
  %1 = vitattn.view %0 {layout = #vitattn.layout<[4:59, 200:236, 59:1]>} : (tensor<200x236xf32>) -> tensor<4x200x59xf32>
  %2 = vitattn.attention %1, %1, %1 {scale = 1.0 : f32} : (tensor<4x200x59xf32>, tensor<4x200x59xf32>, tensor<4x200x59xf32>) -> tensor<4x200x59xf32>
  return %2 : tensor<4x200x59xf32>
}
