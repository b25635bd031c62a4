// RUN: vitattn-opt %s --split-input-file \
// RUN:   --vitattn-optimize='cpu=x86-64-v3 precision=i8' --vitattn-plan | FileCheck %s

// Both results go straight into bytes, and take their readers' balance as an extra.
// A linear's tasks are then whole blocks.
// CHECK-NOT: exec.quantize
// CHECK: exec.layer_norm {{.*}} storage = [f32, f32, #i8_format]
// CHECK-NOT: exec.quantize
// CHECK: exec.matmul {{.*}} task = [{{[0-9]+}}, 192]>, storage = [#i8_format, #i8_format, f32, #i8_format]
// CHECK-NOT: exec.quantize
// CHECK: exec.matmul {{.*}} storage = [#i8_format, #i8_format, f32]
func.func @mlp(%x: tensor<500x64xf32>) -> tensor<500x64xf32> {
  %w0 = arith.constant dense<0.5> : tensor<64x192xf32>
  %w1 = arith.constant dense<0.25> : tensor<192x64xf32>
  %0 = vitattn.layer_norm %x {epsilon = 1.0e-5 : f32} : (tensor<500x64xf32>) -> tensor<500x64xf32>
  %1 = vitattn.linear %0, %w0 : (tensor<500x64xf32>, tensor<64x192xf32>) -> tensor<500x192xf32>
  %2 = vitattn.linear %1, %w1 : (tensor<500x192xf32>, tensor<192x64xf32>) -> tensor<500x64xf32>
  return %2 : tensor<500x64xf32>
}

// -----

// Another reader needs the f32 values.
// CHECK: exec.dispatch @layer_norm_0(%arg0, %[[NORM:.*]]) : !exec.buffer, !exec.buffer{{$}}
// CHECK: exec.dispatch @quantize_0(%[[NORM]],
func.func @shared(%x: tensor<50x64xf32>) -> (tensor<50x64xf32>, tensor<50x64xf32>) {
  %w = arith.constant dense<0.5> : tensor<64x64xf32>
  %0 = vitattn.layer_norm %x {epsilon = 1.0e-5 : f32} : (tensor<50x64xf32>) -> tensor<50x64xf32>
  %1 = vitattn.linear %0, %w : (tensor<50x64xf32>, tensor<64x64xf32>) -> tensor<50x64xf32>
  %2 = vitattn.softmax %0 {axis = -1} : (tensor<50x64xf32>) -> tensor<50x64xf32>
  return %1, %2 : tensor<50x64xf32>, tensor<50x64xf32>
}

// -----

// The reader's rows are not the writer's.
// CHECK: exec.quantize @quantize_0 {{.*}} inputs = [#vitattn.layout<[1, 25:128, 128:1]>, 
func.func @regrouped(%x: tensor<50x64xf32>) -> tensor<25x64xf32> {
  %w = arith.constant dense<0.5> : tensor<128x64xf32>
  %0 = vitattn.layer_norm %x {epsilon = 1.0e-5 : f32} : (tensor<50x64xf32>) -> tensor<50x64xf32>
  %1 = vitattn.reshape %0 : (tensor<50x64xf32>) -> tensor<25x128xf32>
  %2 = vitattn.linear %1, %w : (tensor<25x128xf32>, tensor<128x64xf32>) -> tensor<25x64xf32>
  return %2 : tensor<25x64xf32>
}

// -----

// An image's patches keep 16 bits.
// CHECK: exec.matmul {{.*}}format = #i16_format
func.func @patches(%x: tensor<3x4x16x4x16xf32>) -> tensor<16x64xf32> {
  %w = arith.constant dense<0.5> : tensor<768x64xf32>
  %0 = vitattn.transpose %x {perm = array<i64: 1, 3, 0, 2, 4>} : (tensor<3x4x16x4x16xf32>) -> tensor<4x4x3x16x16xf32>
  %1 = vitattn.reshape %0 : (tensor<4x4x3x16x16xf32>) -> tensor<16x768xf32>
  %2 = vitattn.linear %1, %w : (tensor<16x768xf32>, tensor<768x64xf32>) -> tensor<16x64xf32>
  return %2 : tensor<16x64xf32>
}

// -----

// These weights do not stay in L2, so a long sequence goes in slabs of rows that do.
// CHECK: exec.matmul {{.*}} task = [{{[0-9]+}}, 96]>, storage = [#i8_format, #i8_format, f32, #i8_format]
func.func @slabs(%x: tensor<1024x3072xf32>) -> tensor<1024x64xf32> {
  %w0 = arith.constant dense<0.5> : tensor<3072x96xf32>
  %w1 = arith.constant dense<0.25> : tensor<96x64xf32>
  %0 = vitattn.linear %x, %w0 : (tensor<1024x3072xf32>, tensor<3072x96xf32>) -> tensor<1024x96xf32>
  %1 = vitattn.linear %0, %w1 : (tensor<1024x96xf32>, tensor<96x64xf32>) -> tensor<1024x64xf32>
  return %1 : tensor<1024x64xf32>
}

// -----

// A short one would make too few tasks.
// CHECK: exec.matmul {{.*}} storage = [#i8_format, #i8_format, f32]
// CHECK: exec.quantize @quantize_1
func.func @no_slabs(%x: tensor<200x3072xf32>) -> tensor<200x64xf32> {
  %w0 = arith.constant dense<0.5> : tensor<3072x96xf32>
  %w1 = arith.constant dense<0.25> : tensor<96x64xf32>
  %0 = vitattn.linear %x, %w0 : (tensor<200x3072xf32>, tensor<3072x96xf32>) -> tensor<200x96xf32>
  %1 = vitattn.linear %0, %w1 : (tensor<200x96xf32>, tensor<96x64xf32>) -> tensor<200x64xf32>
  return %1 : tensor<200x64xf32>
}
