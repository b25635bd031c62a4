// RUN: vitattn-opt %s --vitattn-to-exec='gpu=sm_90a precision=bf16' --vitattn-tile \
// RUN:   | FileCheck %s
// RUN: vitattn-opt %s --vitattn-to-exec='gpu=sm_90a precision=bf16' \
// RUN:   --vitattn-tile='matmul=64,96,3 attention=64,4096,2' \
// RUN:   | FileCheck %s --check-prefix=PREFERRED

// A large product gets the largest tile, and a small one fills the GPU first.
// CHECK: @matmul_0 {{.*}} #exec.gpu_tiling<warps = 8, tile = [128, 256, 64], stages = 4>
// CHECK: @matmul_1 {{.*}} #exec.gpu_tiling<warps = 4, tile = [64, 32, 64],
// 197 keys pad to 208, and their weights need only one sweep.
// CHECK: @attention_0 {{.*}} #exec.gpu_tiling<warps = 4, tile = [64, 208, 64], stages = 1>

// A preference counts only where it fits.
// PREFERRED-COUNT-2: tile = [64, 96, 64], stages = 3>
// PREFERRED: tile = [64, 208, 64], stages = 1>

!heads = tensor<384x197x64xf32>
func.func @f(%large: tensor<16384x1024xf32>, %small: tensor<197x768xf32>, %x: !heads)
    -> (tensor<16384x3072xf32>, tensor<197x768xf32>, !heads, tensor<384x197x197xf32>) {
  %w0 = arith.constant dense<1.0> : tensor<1024x3072xf32>
  %w1 = arith.constant dense<1.0> : tensor<768x768xf32>
  %0 = vitattn.linear %large, %w0 : (tensor<16384x1024xf32>, tensor<1024x3072xf32>) -> tensor<16384x3072xf32>
  %1 = vitattn.linear %small, %w1 : (tensor<197x768xf32>, tensor<768x768xf32>) -> tensor<197x768xf32>
  %2:2 = vitattn.attention %x, %x, %x {scale = 0.125 : f32} : (!heads, !heads, !heads) -> (!heads, tensor<384x197x197xf32>)
  return %0, %1, %2#0, %2#1 : tensor<16384x3072xf32>, tensor<197x768xf32>, !heads, tensor<384x197x197xf32>
}
