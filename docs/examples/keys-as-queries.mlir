// The keys also serve as the queries. They are scaled once, by the fourth root
// of the head size, and so the scores are scaled by its square.
//
// RUN: vitattn-opt %s --vitattn-optimize | FileCheck %s \
// RUN:   --implicit-check-not='vitattn.{{softmax|matmul|scale|transpose}}'
// RUN: vitattn-run %s --check
//
// CHECK: vitattn.attention %[[K:[0-9]+]], %[[K]], {{.*}}scale = 2.500000e-01

func.func @keys_as_queries(%x: tensor<2x30x40xf32>, %w_k: tensor<40x16xf32>,
                           %w_v: tensor<40x40xf32>)
    -> (tensor<2x30x40xf32>, tensor<2x30x30xf32>) {
  %k0 = vitattn.linear %x, %w_k : (tensor<2x30x40xf32>, tensor<40x16xf32>) -> tensor<2x30x16xf32>
  %k = vitattn.scale %k0 {factor = 0.5 : f32} : (tensor<2x30x16xf32>) -> tensor<2x30x16xf32>
  %v = vitattn.linear %x, %w_v : (tensor<2x30x40xf32>, tensor<40x40xf32>) -> tensor<2x30x40xf32>
  %s = vitattn.matmul %k, %k {transpose_rhs} : (tensor<2x30x16xf32>, tensor<2x30x16xf32>) -> tensor<2x30x30xf32>
  %p = vitattn.softmax %s {axis = -1} : (tensor<2x30x30xf32>) -> tensor<2x30x30xf32>
  %y = vitattn.matmul %p, %v : (tensor<2x30x30xf32>, tensor<2x30x40xf32>) -> tensor<2x30x40xf32>
  return %y, %p : tensor<2x30x40xf32>, tensor<2x30x30xf32>
}
