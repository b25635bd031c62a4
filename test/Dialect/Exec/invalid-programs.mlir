// RUN: vitattn-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected only buffers as arguments}}
exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: f32):
}

// -----

// expected-error @+1 {{expected the size of each input and output}}
exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [], outputs = []} {
^bb0(%x: !exec.buffer):
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  %0 = arith.constant 1 : i32
  // expected-error @+1 {{is not allowed in a program}}
  %1 = arith.addi %0, %0 : i32
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  // expected-error @+1 {{needs a program that has weights}}
  %0 = exec.weights at 0 : !exec.buffer
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  // expected-error @+1 {{expected a size of positive terms, but got 0}}
  %0 = exec.alloc <0> : !exec.buffer
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  %w = arith.constant dense<1.0> : tensor<4xf32>
  %0 = vitattn.softmax %w {axis = 0} : (tensor<4xf32>) -> tensor<4xf32>
  // expected-error @+1 {{expected a tensor that is computed from constants alone}}
  %1 = exec.constant %0 : tensor<4xf32> -> !exec.buffer
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  %w = arith.constant dense<1.0> : tensor<4xf32>
  // expected-error @+1 {{expected to transpose only unpacked matrices}}
  %0 = exec.constant %w transposed : tensor<4xf32> -> !exec.buffer
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  %w = arith.constant dense<1.0> : tensor<4xf32>
  // expected-error @+1 {{expected a weight in a format to be packed or transposed}}
  %0 = exec.constant %w : tensor<4xf32> -> !exec.buffer<#exec.format<bf16>>
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  // expected-error @+1 {{expected @k to be a kernel}}
  exec.dispatch @k(%x) : !exec.buffer
}

// -----

exec.softmax @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 2:8, 8:1]>}
exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  // expected-error @+1 {{expected the number of buffers to be 2, but got 1}}
  exec.dispatch @k(%x) : !exec.buffer
}

// -----

exec.quantize @k attributes {
  arrangement = #exec.arrangement<rows>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, #exec.format<bf16>]}
exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [#vitattn.size<64>], outputs = []} {
^bb0(%x: !exec.buffer):
  // expected-error @+1 {{expected buffer #1 to be '!exec.buffer<#exec.format<bf16>>', as the kernel's storage says, but got '!exec.buffer'}}
  exec.dispatch @k(%x, %x) : !exec.buffer, !exec.buffer
}

// -----

exec.program attributes {sizes = [], elements = #vitattn.size<16>, inputs = [], outputs = []} {
  %w = arith.constant dense<1.0> : tensor<4xf32>
  // expected-error @+1 {{expected to balance only a weight in a format of integers}}
  %0:2 = exec.constant %w : tensor<4xf32> -> !exec.buffer, !exec.buffer
}
