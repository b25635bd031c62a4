// --check interprets the graph as it is written here: in 16 bits, with sizes that
// have no names, and with one that only --dim gives.
//
// RUN: vitattn-run %s --check --dim=batch=3,tokens=5,copies=2 | FileCheck %s
// CHECK: output 0: [3, 5, 2, 4], {{.*}} from float64
// CHECK: output 1: [30, 4], {{.*}} from float64
// CHECK: output 2: [2, 8], {{.*}} from float64

func.func @model(%x: tensor<?x?x8xf16>)
    -> (tensor<?x?x2x4xf16>, tensor<?x4xf16>, tensor<?x8xbf16, #vitattn.extents<copies>>) {
  %w = arith.constant dense<0.3> : tensor<8x8xf16>
  %row = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 0.1]> : tensor<8xbf16>
  %y = vitattn.linear %x, %w : (tensor<?x?x8xf16>, tensor<8x8xf16>) -> tensor<?x?x8xf16>
  %heads = vitattn.reshape %y : (tensor<?x?x8xf16>) -> tensor<?x?x2x4xf16>
  %rows = vitattn.reshape %y : (tensor<?x?x8xf16>) -> tensor<?x4xf16>
  %many = vitattn.broadcast %row : (tensor<8xbf16>) -> tensor<?x8xbf16, #vitattn.extents<copies>>
  return %heads, %rows, %many
      : tensor<?x?x2x4xf16>, tensor<?x4xf16>, tensor<?x8xbf16, #vitattn.extents<copies>>
}
