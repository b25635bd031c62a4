// DEFINE: %{set} = vitattn-opt %s --vitattn-set-target='cpu=x86-64-v4 precision=bf16'
// RUN: %{set} | FileCheck %s
// CHECK: vitattn.target = #exec.cpu<name = "x86-64-v4", features = "{{.*}}+avx512vl", lanes = 16, registers = 32, l1 = 32768, l2 = 1048576, precision = "bf16">

// What no option names stays as it was.
// RUN: %{set} --vitattn-set-target | FileCheck %s
// RUN: %{set} --vitattn-set-target=precision=i8 | FileCheck %s --check-prefix=BYTES
// BYTES: #exec.cpu<name = "x86-64-v4", {{.*}} precision = "i8">
// RUN: %{set} --vitattn-set-target=gpu=sm_90a | FileCheck %s --check-prefix=GPU
// GPU: #exec.gpu<name = "sm_90a", precision = "bf16">

// Later passes read the attribute, and not the CPU's name.
// RUN: %{set} | sed 's/registers = 32/registers = 16/' | vitattn-opt --vitattn-optimize \
// RUN:   | FileCheck %s --check-prefix=EDITED
// EDITED: #vitattn.packed<32>

// RUN: not vitattn-opt %s --vitattn-set-target='gpu=sm_80 precision=i8' 2>&1 \
// RUN:   | grep "expected a precision of f32, f16 or bf16 for a GPU, but got 'i8'"

func.func @f(%x: tensor<8x4xf32>) -> tensor<8x128xf32> {
  %w = arith.constant dense<1.0> : tensor<4x128xf32>
  %0 = vitattn.linear %x, %w : (tensor<8x4xf32>, tensor<4x128xf32>) -> tensor<8x128xf32>
  return %0 : tensor<8x128xf32>
}
