// A width of 100 that its 7 heads do not divide. Each head has 14 channels, so
// the layer is 98 wide inside. The scale is the model's own, and is applied to
// the queries. The batch and the number of tokens are given at run time.
//
// RUN: vitattn-opt %s --vitattn-optimize | FileCheck %s \
// RUN:   --implicit-check-not='vitattn.{{softmax|matmul|scale|transpose}}'
// RUN: vitattn-run %s --check --dim=batch=2 --dim=tokens=50
//
// CHECK: #vitattn.extents<batch, tokens>
// CHECK: vitattn.attention {{.*}}scale = 2.000000e-01

func.func @uneven_heads(%x: tensor<?x?x100xf32>,
                        %w_qkv: tensor<100x294xf32>, %b_qkv: tensor<294xf32>,
                        %w_out: tensor<98x100xf32>, %b_out: tensor<100xf32>)
    -> (tensor<?x?x100xf32>, tensor<?x7x?x?xf32>) {
  %qkv = vitattn.linear %x, %w_qkv, %b_qkv : (tensor<?x?x100xf32>, tensor<100x294xf32>, tensor<294xf32>) -> tensor<?x?x294xf32>
  %by_head = vitattn.reshape %qkv : (tensor<?x?x294xf32>) -> tensor<?x?x21x14xf32>
  %heads = vitattn.transpose %by_head {perm = array<i64: 0, 2, 1, 3>} : (tensor<?x?x21x14xf32>) -> tensor<?x21x?x14xf32>
  %q, %k, %v = vitattn.split %heads {axis = 1} : (tensor<?x21x?x14xf32>) -> (tensor<?x7x?x14xf32>, tensor<?x7x?x14xf32>, tensor<?x7x?x14xf32>)

  %scaled = vitattn.scale %q {factor = 0.2 : f32} : (tensor<?x7x?x14xf32>) -> tensor<?x7x?x14xf32>
  %s = vitattn.matmul %scaled, %k {transpose_rhs} : (tensor<?x7x?x14xf32>, tensor<?x7x?x14xf32>) -> tensor<?x7x?x?xf32>
  %p = vitattn.softmax %s {axis = -1} : (tensor<?x7x?x?xf32>) -> tensor<?x7x?x?xf32>
  %o = vitattn.matmul %p, %v : (tensor<?x7x?x?xf32>, tensor<?x7x?x14xf32>) -> tensor<?x7x?x14xf32>

  %o1 = vitattn.transpose %o {perm = array<i64: 0, 2, 1, 3>} : (tensor<?x7x?x14xf32>) -> tensor<?x?x7x14xf32>
  %o2 = vitattn.reshape %o1 : (tensor<?x?x7x14xf32>) -> tensor<?x?x98xf32>
  %y = vitattn.linear %o2, %w_out, %b_out : (tensor<?x?x98xf32>, tensor<98x100xf32>, tensor<100xf32>) -> tensor<?x?x100xf32>
  return %y, %p : tensor<?x?x100xf32>, tensor<?x7x?x?xf32>
}
