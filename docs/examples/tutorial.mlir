// The tutorial layer: ViT's attention module, returning its output and its
// attention weights. There are 4 samples of 16 tokens, 96 wide, and 8 heads.
//
// RUN: vitattn-opt %s --vitattn-optimize | FileCheck %s \
// RUN:   --implicit-check-not='vitattn.{{softmax|matmul|scale|transpose}}'
// RUN: vitattn-run %s --check
// RUN: vitattn-run %s --check --no-optimize
//
// RUN: mkdir -p %t && vitattn-compile %s -o %t/tutorial.o
// RUN: %c99 -I%t %S/tutorial.c %t/tutorial.o -lm -pthread -o %t/demo
// RUN: %t/demo | FileCheck %s --check-prefix=DEMO
//
// CHECK: vitattn.linear
// CHECK: %output, %weights = vitattn.attention
// CHECK: vitattn.linear
//
// DEMO: output [4, 16, 96]
// DEMO: weights [4, 8, 16, 16]

func.func @tutorial(%x: tensor<4x16x96xf32>, %w_qkv: tensor<96x288xf32>,
                    %w_out: tensor<96x96xf32>, %b_out: tensor<96xf32>)
    -> (tensor<4x16x96xf32>, tensor<4x8x16x16xf32>) {
  %qkv = vitattn.linear %x, %w_qkv : (tensor<4x16x96xf32>, tensor<96x288xf32>) -> tensor<4x16x288xf32>
  %q0, %k0, %v0 = vitattn.split %qkv {axis = -1} : (tensor<4x16x288xf32>) -> (tensor<4x16x96xf32>, tensor<4x16x96xf32>, tensor<4x16x96xf32>)

  // [batch, tokens, width] becomes [batch, heads, tokens, head size].
  %q1 = vitattn.reshape %q0 : (tensor<4x16x96xf32>) -> tensor<4x16x8x12xf32>
  %k1 = vitattn.reshape %k0 : (tensor<4x16x96xf32>) -> tensor<4x16x8x12xf32>
  %v1 = vitattn.reshape %v0 : (tensor<4x16x96xf32>) -> tensor<4x16x8x12xf32>
  %q = vitattn.transpose %q1 {perm = array<i64: 0, 2, 1, 3>} : (tensor<4x16x8x12xf32>) -> tensor<4x8x16x12xf32>
  %k = vitattn.transpose %k1 {perm = array<i64: 0, 2, 1, 3>} : (tensor<4x16x8x12xf32>) -> tensor<4x8x16x12xf32>
  %v = vitattn.transpose %v1 {perm = array<i64: 0, 2, 1, 3>} : (tensor<4x16x8x12xf32>) -> tensor<4x8x16x12xf32>

  %s = vitattn.matmul %q, %k {transpose_rhs} : (tensor<4x8x16x12xf32>, tensor<4x8x16x12xf32>) -> tensor<4x8x16x16xf32>
  %z = vitattn.scale %s {factor = 0.28867513 : f32} : (tensor<4x8x16x16xf32>) -> tensor<4x8x16x16xf32>
  %p = vitattn.softmax %z {axis = -1} : (tensor<4x8x16x16xf32>) -> tensor<4x8x16x16xf32>
  %o = vitattn.matmul %p, %v : (tensor<4x8x16x16xf32>, tensor<4x8x16x12xf32>) -> tensor<4x8x16x12xf32>

  %o1 = vitattn.transpose %o {perm = array<i64: 0, 2, 1, 3>} : (tensor<4x8x16x12xf32>) -> tensor<4x16x8x12xf32>
  %o2 = vitattn.reshape %o1 : (tensor<4x16x8x12xf32>) -> tensor<4x16x96xf32>
  %y = vitattn.linear %o2, %w_out, %b_out : (tensor<4x16x96xf32>, tensor<96x96xf32>, tensor<96xf32>) -> tensor<4x16x96xf32>
  return %y, %p : tensor<4x16x96xf32>, tensor<4x8x16x16xf32>
}
