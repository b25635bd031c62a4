// RUN: vitattn-opt %s --vitattn-merge-qkv | FileCheck %s

!t = tensor<4x4xf32>

// The missing bias becomes zeros. The last linear is an output, and stays.
// CHECK-LABEL: @projections
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<4xf32>
// CHECK: %[[W:.*]] = vitattn.concat {{.*}} -> tensor<4x8xf32>
// CHECK: %[[B:.*]] = vitattn.concat %[[ZERO]], {{.*}} -> tensor<8xf32>
// CHECK: %[[QK:.*]] = vitattn.linear %arg0, %[[W]], %[[B]]
// CHECK: %[[PARTS:.*]]:2 = vitattn.split %[[QK]]
// CHECK: vitattn.matmul %[[PARTS]]#0, %[[PARTS]]#1
// CHECK: vitattn.linear
func.func @projections(%x: !t) -> (!t, !t) {
  %wq = arith.constant dense<1.0> : !t
  %q = vitattn.linear %x, %wq : (!t, !t) -> !t
  %wk = arith.constant dense<2.0> : !t
  %bk = arith.constant dense<3.0> : tensor<4xf32>
  %k = vitattn.linear %x, %wk, %bk : (!t, !t, tensor<4xf32>) -> !t
  %s = vitattn.matmul %q, %k : (!t, !t) -> !t
  %other = vitattn.linear %x, %wk : (!t, !t) -> !t
  return %s, %other : !t, !t
}

// Merging would copy the weights on every call.
// CHECK-LABEL: @weights_as_arguments
// CHECK-NOT: vitattn.concat
func.func @weights_as_arguments(%x: !t, %wq: !t, %wk: !t) -> !t {
  %q = vitattn.linear %x, %wq : (!t, !t) -> !t
  %k = vitattn.linear %x, %wk : (!t, !t) -> !t
  %s = vitattn.matmul %q, %k : (!t, !t) -> !t
  return %s : !t
}
