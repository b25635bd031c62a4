// RUN: vitattn-opt %s --vitattn-widen-floats | FileCheck %s
// RUN: vitattn-opt %s --vitattn-widen-floats --vitattn-widen-floats | FileCheck %s
// RUN: not vitattn-opt %s --vitattn-fuse-attention 2>&1 | grep 'run --vitattn-widen-floats'
// RUN: vitattn-run %s --check --target=cuda --emulate

// CHECK: @f(%arg0: tensor<3x2xbf16>) -> (tensor<3x2xbf16>, tensor<3x2xf32>)
// CHECK: arith.extf %{{.*}} : bf16 to f32
// CHECK: arith.constant dense<{{\[\[}}1.500000e+00, -2.000000e+00], [2.500000e-01, 3.000000e+00]]> : tensor<2x2xf32>
// CHECK: arith.constant dense<[1.000000e+00, 5.000000e-01]> : tensor<2xf32>
// CHECK: vitattn.linear {{.*}} -> tensor<3x2xf32>
// CHECK: arith.constant 2.000000e+00 : f32
// CHECK: arith.mulf {{.*}} : f32
// A rounding that is written out stays.
// CHECK: arith.truncf %{{.*}} : f32 to f16
// CHECK-NEXT: arith.extf %{{.*}} : f16 to f32
// CHECK: arith.truncf %{{.*}} : f32 to bf16
// CHECK-NOT: arith.truncf
func.func @f(%x: tensor<3x2xbf16>) -> (tensor<3x2xbf16>, tensor<3x2xf32>) {
  %w = arith.constant dense<[[1.5, -2.0], [0.25, 3.0]]> : tensor<2x2xbf16>
  %b = arith.constant dense_resource<bias> : tensor<2xf16>
  %y = vitattn.linear %x, %w, %b : (tensor<3x2xbf16>, tensor<2x2xbf16>, tensor<2xf16>) -> tensor<3x2xbf16>
  %z = vitattn.elementwise %y : (tensor<3x2xbf16>) -> tensor<3x2xf32> {
  ^bb0(%a: bf16):
    %two = arith.constant 2.0 : bf16
    %twice = arith.mulf %a, %two : bf16
    %wide = arith.extf %twice : bf16 to f32
    %half = arith.truncf %wide : f32 to f16
    %r = arith.extf %half : f16 to f32
    vitattn.yield %r : f32
  }
  return %y, %z : tensor<3x2xbf16>, tensor<3x2xf32>
}

{-# dialect_resources: {builtin: {bias: "0x02000000003C0038"}} #-}
