// Self-attention with one head and no batch, written with plain matrices.
//
// RUN: vitattn-opt %s --vitattn-optimize | FileCheck %s \
// RUN:   --implicit-check-not='vitattn.{{softmax|matmul|scale|transpose}}'
// RUN: vitattn-run %s --check
//
// CHECK: %output = vitattn.attention

func.func @single_head(%x: tensor<50x64xf32>, %w_q: tensor<64x32xf32>,
                       %w_k: tensor<64x32xf32>, %w_v: tensor<64x48xf32>)
    -> tensor<50x48xf32> {
  %q = vitattn.linear %x, %w_q : (tensor<50x64xf32>, tensor<64x32xf32>) -> tensor<50x32xf32>
  %k = vitattn.linear %x, %w_k : (tensor<50x64xf32>, tensor<64x32xf32>) -> tensor<50x32xf32>
  %v = vitattn.linear %x, %w_v : (tensor<50x64xf32>, tensor<64x48xf32>) -> tensor<50x48xf32>
  %kt = vitattn.transpose %k {perm = array<i64: 1, 0>} : (tensor<50x32xf32>) -> tensor<32x50xf32>
  %s = vitattn.matmul %q, %kt : (tensor<50x32xf32>, tensor<32x50xf32>) -> tensor<50x50xf32>
  %z = vitattn.scale %s {factor = 0.17677669 : f32} : (tensor<50x50xf32>) -> tensor<50x50xf32>
  %p = vitattn.softmax %z {axis = 1} : (tensor<50x50xf32>) -> tensor<50x50xf32>
  %y = vitattn.matmul %p, %v : (tensor<50x50xf32>, tensor<50x48xf32>) -> tensor<50x48xf32>
  return %y : tensor<50x48xf32>
}
