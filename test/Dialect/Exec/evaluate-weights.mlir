// RUN: vitattn-opt %s --vitattn-evaluate-weights | FileCheck %s --implicit-check-not=arith.

// Each weight starts on a cache line. The first is a view, [1, 3, 2, 4]. The
// second has the columns [1, 3] and [2, 4] in bf16, each padded to 16 bytes.
// CHECK: exec.weights at 0 : !exec.buffer
// CHECK: exec.weights at 64 : !exec.buffer<#bf16_format>
// CHECK: "0x400000000000803F000040400000004000008040{{(00){48}(803F4040)(00){12}(00408040)(00){44}"}}
exec.program attributes {sizes = [], elements = #vitattn.size<4>, inputs = [], outputs = []} {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %view = vitattn.transpose %w {perm = array<i64: 1, 0>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %0 = exec.constant %view : tensor<2x2xf32> -> !exec.buffer
  %1 = exec.constant %w transposed : tensor<2x2xf32> -> !exec.buffer<#exec.format<bf16>>
}
