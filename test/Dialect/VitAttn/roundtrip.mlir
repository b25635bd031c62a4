// RUN: vitattn-opt %s --verify-roundtrip | FileCheck %s

// CHECK-LABEL: @fused
// CHECK: vitattn.pack {{.*}} -> tensor<4x6xf32, #vitattn.packed<8>>
// CHECK: vitattn.linear %arg0, %{{.*}}, %arg1 with(%arg1) : {{.*}} epilogue {
// CHECK: vitattn.attention {{.*}} with(%arg2) {scale = 5.000000e-01 : f32, zero_nan_rows} {{.*}} scores {
func.func @fused(%x: tensor<5x4xf32>, %b: tensor<6xf32>, %keep: tensor<5xi1>) -> tensor<5x5xf32> {
  %w = arith.constant dense<1.0> : tensor<4x6xf32>
  %packed = vitattn.pack %w : (tensor<4x6xf32>) -> tensor<4x6xf32, #vitattn.packed<8>>
  %y = vitattn.linear %x, %packed, %b with(%b) : (tensor<5x4xf32>, tensor<4x6xf32, #vitattn.packed<8>>, tensor<6xf32>, tensor<6xf32>) -> tensor<5x6xf32> epilogue {
  ^bb0(%sum: f32, %gain: f32):
    %0 = arith.mulf %sum, %gain : f32
    vitattn.yield %0 : f32
  }
  %o, %p = vitattn.attention %y, %y, %y with(%keep) {scale = 0.5 : f32, zero_nan_rows} : (tensor<5x6xf32>, tensor<5x6xf32>, tensor<5x6xf32>, tensor<5xi1>) -> (tensor<5x6xf32>, tensor<5x5xf32>) scores {
  ^bb0(%score: f32, %k: i1):
    %low = arith.constant -1.0e9 : f32
    %0 = arith.select %k, %score, %low : f32
    vitattn.yield %0 : f32
  }
  return %p : tensor<5x5xf32>
}

// Extents are sorted, and steps that continue each other are joined.
// CHECK-LABEL: @layouts
// CHECK-SAME: #vitattn.extents<2 * batch * tokens>
// CHECK: #vitattn.layout<[1, (2:6, 3:1), 4:0, 6:1] + 1>
func.func @layouts(%x: tensor<?x16xf32, #vitattn.extents<tokens * 2 * batch>>) -> tensor<1x6x4x6xf32> {
  %0 = vitattn.view %x {layout = #vitattn.layout<[1:7, (2:6, 3:1), 4:0, (2:3, 3:1)] + 1>} : (tensor<?x16xf32, #vitattn.extents<2 * batch * tokens>>) -> tensor<1x6x4x6xf32>
  return %0 : tensor<1x6x4x6xf32>
}
