// Under i8, the linears that read patches take the weight in 16 bits. It is
// stored once for each format, in whatever order they read it.
//
// RUN: vitattn-opt %s --vitattn-compose-views \
// RUN:   --vitattn-pack-weights=cpu=x86-64-v3 \
// RUN:   --vitattn-to-exec='cpu=x86-64-v3 precision=i8' | FileCheck %s
//
// CHECK-COUNT-2: exec.weights {{.*}}_format>
// CHECK-NOT: exec.weights {{.*}}_format>

func.func @tied(%image: tensor<2x8x2x8xf32>, %rows: tensor<4x64xf32>)
    -> (tensor<4x32xf32>, tensor<4x32xf32>, tensor<4x32xf32>) {
  %w = arith.constant dense<0.5> : tensor<64x32xf32>
  %grid = vitattn.transpose %image {perm = array<i64: 0, 2, 1, 3>} : (tensor<2x8x2x8xf32>) -> tensor<2x2x8x8xf32>
  %patches = vitattn.reshape %grid : (tensor<2x2x8x8xf32>) -> tensor<4x64xf32>
  %a = vitattn.linear %patches, %w : (tensor<4x64xf32>, tensor<64x32xf32>) -> tensor<4x32xf32>
  %b = vitattn.linear %rows, %w : (tensor<4x64xf32>, tensor<64x32xf32>) -> tensor<4x32xf32>
  %c = vitattn.linear %patches, %w : (tensor<4x64xf32>, tensor<64x32xf32>) -> tensor<4x32xf32>
  return %a, %b, %c : tensor<4x32xf32>, tensor<4x32xf32>, tensor<4x32xf32>
}
