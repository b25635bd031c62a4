// RUN: vitattn-opt %s --split-input-file --vitattn-name-sizes --verify-diagnostics | FileCheck %s

// The products tie the batches together, and the keys to the values, but leave
// the number of queries free.
// CHECK-LABEL: @cross
// CHECK-SAME: %arg0: tensor<?x?x8xf32, #vitattn.extents<batch, tokens>>
// CHECK-SAME: %arg1: tensor<?x?x8xf32, #vitattn.extents<batch, tokens2>>
// CHECK-SAME: %arg2: tensor<?x?x8xf32, #vitattn.extents<batch, tokens2>>
// CHECK-SAME: -> tensor<?x4xf32, #vitattn.extents<2 * batch * tokens>>
func.func @cross(%q: tensor<?x?x8xf32>, %k: tensor<?x?x8xf32>, %v: tensor<?x?x8xf32>) -> tensor<?x4xf32> {
  %s = vitattn.matmul %q, %k {transpose_rhs} : (tensor<?x?x8xf32>, tensor<?x?x8xf32>) -> tensor<?x?x?xf32>
  %o = vitattn.matmul %s, %v : (tensor<?x?x?xf32>, tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  %0 = vitattn.reshape %o : (tensor<?x?x8xf32>) -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// -----

func.func @ambiguous(%x: tensor<?x?x8xf32>) -> tensor<?x?x4xf32> {
  // expected-error @+1 {{cannot tell what each '?' is when reshaping}}
  %0 = vitattn.reshape %x : (tensor<?x?x8xf32>) -> tensor<?x?x4xf32>
  return %0 : tensor<?x?x4xf32>
}

// -----

func.func @baked_in(%x: tensor<?x24xf32>) -> tensor<197x3x8xf32> {
  // expected-error @+1 {{expected the result's element count to be 24 * }}
  %0 = vitattn.reshape %x : (tensor<?x24xf32>) -> tensor<197x3x8xf32>
  return %0 : tensor<197x3x8xf32>
}

// -----

func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'arith.addf' op cannot be compiled}}
  %0 = arith.addf %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @elided() -> tensor<4xf32> {
  // expected-error @+1 {{expected 16 bytes in resource '__elided__', but got 0}}
  %0 = arith.constant dense_resource<__elided__> : tensor<4xf32>
  return %0 : tensor<4xf32>
}
