// RUN: vitattn-opt %s --split-input-file --vitattn-to-exec | FileCheck %s

// The weights are transposed, scaled and packed now: [[2, 6], [4, 8]] in a panel
// of 4 columns.
// CHECK: exec.matmul @matmul_0 {{.*}}packed = #vitattn.packed<4>
// CHECK: %[[W:.*]] = exec.weights at 0
// CHECK-NEXT: exec.dispatch @matmul_0(%arg0, %[[W]], %arg1)
// CHECK: "0x40000000000000400000C040000000000000000000008040000000410000
func.func @weights(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %1 = vitattn.transpose %0 {perm = array<i64: 1, 0>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = vitattn.scale %1 {factor = 2.0 : f32} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = vitattn.pack %2 : (tensor<2x2xf32>) -> tensor<2x2xf32, #vitattn.packed<4>>
  %4 = vitattn.linear %x, %3 : (tensor<3x2xf32>, tensor<2x2xf32, #vitattn.packed<4>>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// -----

// A view of an input has no kernel to absorb it, and a result can be written in
// place only once.
// CHECK: exec.map @map_0 {{.*}}inputs = [#vitattn.layout<[1, 3:1, 2:3]>]
// CHECK: exec.dispatch @softmax_0(%arg0, %arg2)
// CHECK-NEXT: exec.dispatch @map_0(%arg0, %arg1)
// CHECK-NEXT: exec.dispatch @map_1(%arg2, %arg3)
func.func @copies(%x: tensor<2x3xf32>) -> (tensor<3x2xf32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  %0 = vitattn.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = vitattn.softmax %x {axis = 1} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0, %1, %1 : tensor<3x2xf32>, tensor<2x3xf32>, tensor<2x3xf32>
}
