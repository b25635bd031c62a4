// RUN: vitattn-opt %s --vitattn-drop-masks | FileCheck %s

!x = tensor<2x4xf32>
!bias = tensor<2xf32>
!keep = tensor<2xi1>

// CHECK-LABEL: @masks_nothing
// CHECK: vitattn.attention %arg0, %arg0, %arg0 {scale = 1.000000e+00 : f32, zero_nan_rows}
// CHECK-NEXT: return
func.func @masks_nothing(%x: !x) -> !x {
  %bias = arith.constant dense_resource<zeros> : !bias
  %true = arith.constant dense<true> : tensor<i1>
  %keep = vitattn.broadcast %true : (tensor<i1>) -> !keep
  %o = vitattn.attention %x, %x, %x with(%bias, %keep) {scale = 1.0 : f32, zero_nan_rows} : (!x, !x, !x, !bias, !keep) -> !x scores {
  ^bb0(%s: f32, %b: f32, %k: i1):
    %never = arith.constant 0xFF800000 : f32
    %0 = arith.addf %b, %s : f32
    %1 = arith.select %k, %0, %never : f32
    vitattn.yield %1 : f32
  }
  return %o : !x
}

// CHECK-LABEL: @masks_one_key
// CHECK: vitattn.attention {{.*}} tensor<2xf32>, tensor<2xi1>)
// CHECK: arith.addf
// CHECK: arith.select
func.func @masks_one_key(%x: !x) -> !x {
  %bias = arith.constant dense<[0.0, 0xFF800000]> : !bias
  %keep = arith.constant dense<[true, false]> : !keep
  %o = vitattn.attention %x, %x, %x with(%bias, %keep) {scale = 1.0 : f32} : (!x, !x, !x, !bias, !keep) -> !x scores {
  ^bb0(%s: f32, %b: f32, %k: i1):
    %never = arith.constant 0xFF800000 : f32
    %0 = arith.addf %s, %b : f32
    %1 = arith.select %k, %0, %never : f32
    vitattn.yield %1 : f32
  }
  return %o : !x
}

// The rows must stay NaN.
// CHECK-LABEL: @masks_all_keys
// CHECK: %[[NEVER:.*]] = arith.constant 0xFF800000 : f32
// CHECK-NEXT: arith.addf %{{.*}}, %[[NEVER]]
func.func @masks_all_keys(%x: !x) -> !x {
  %bias = arith.constant dense<0xFF800000> : !bias
  %o = vitattn.attention %x, %x, %x with(%bias) {scale = 1.0 : f32} : (!x, !x, !x, !bias) -> !x scores {
  ^bb0(%s: f32, %b: f32):
    %0 = arith.addf %s, %b : f32
    vitattn.yield %0 : f32
  }
  return %o : !x
}

{-# dialect_resources: { builtin: { zeros: "0x040000000000000000000000" } } #-}
