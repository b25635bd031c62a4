// Seq2Seq attention: 7 decoder states attend over 23 encoder states, which are
// both the keys and the values. A mask hides the padding of each sample. The
// results are the context vectors and the alignment.
//
// RUN: vitattn-opt %s --vitattn-optimize | FileCheck %s \
// RUN:   --implicit-check-not='vitattn.{{softmax|matmul|elementwise}}'
// RUN: vitattn-run %s --check --remarks 2>&1 | FileCheck %s --check-prefix=REMARK
//
// CHECK: vitattn.attention %{{.*}}, %arg1, %arg1 with(%arg2)
// CHECK:   arith.select
//
// REMARK: remark: softmax fused into attention

func.func @seq2seq(%decoder: tensor<3x7x32xf32>, %encoder: tensor<3x23x48xf32>,
                   %is_token: tensor<3x1x23xi1>, %w: tensor<32x48xf32>)
    -> (tensor<3x7x48xf32>, tensor<3x7x23xf32>) {
  %q = vitattn.linear %decoder, %w : (tensor<3x7x32xf32>, tensor<32x48xf32>) -> tensor<3x7x48xf32>
  %s = vitattn.matmul %q, %encoder {transpose_rhs} : (tensor<3x7x48xf32>, tensor<3x23x48xf32>) -> tensor<3x7x23xf32>
  %masked = vitattn.elementwise %s, %is_token : (tensor<3x7x23xf32>, tensor<3x1x23xi1>) -> tensor<3x7x23xf32> {
  ^bb0(%score: f32, %keep: i1):
    %minus_infinity = arith.constant 0xFF800000 : f32
    %kept = arith.select %keep, %score, %minus_infinity : f32
    vitattn.yield %kept : f32
  }
  %alignment = vitattn.softmax %masked {axis = -1} : (tensor<3x7x23xf32>) -> tensor<3x7x23xf32>
  %context = vitattn.matmul %alignment, %encoder : (tensor<3x7x23xf32>, tensor<3x23x48xf32>) -> tensor<3x7x48xf32>
  return %context, %alignment : tensor<3x7x48xf32>, tensor<3x7x23xf32>
}
