// RUN: vitattn-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected the rank of layout #1 to be 3, but got 1}}
exec.softmax @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[16:1]>}

// -----

// expected-error @+1 {{expected each operand to have shape [1, 2, 8], but got [1, 2, 9]}}
exec.softmax @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 2:9, 9:1]>}

// -----

// expected-error @+1 {{expected the region's arguments to be ('f32'), but got ('f32', 'f32')}}
exec.reduce @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 1:8, 8:1]>,
  kind = #vitattn.reduction<sum>} {
^bb0(%x: f32, %y: f32):
  vitattn.yield %x : f32
}

// -----

// expected-error @+1 {{expected a body with one scalar for each input}}
exec.map @k attributes {
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>, #vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>} {
^bb0(%x: f32):
  vitattn.yield %x : f32
}

// -----

// expected-error @+1 {{expected no body, and a format as the result's storage}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<rows>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, f16]}

// -----

// expected-error @+1 {{expected a schedule, which gives the size of a panel or block}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<panels>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, #exec.format<bf16>]}

// -----

// expected-error @+1 {{expected heads in pairs to have 16 bits}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<heads>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>, #vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, f32, #exec.format<i8, levels = 63, block = 256, sum = 32, refinement = 124, paired = true>],
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [12, 16]>}

// -----

// expected-error @+1 {{other formats need constant weights}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<panels>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, #exec.format<i8, levels = 63, block = 256, sum = 32, refinement = 124, paired = true>],
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [12, 16]>}

// -----

// expected-error @+1 {{expected the number of inputs to be 2, but got 1}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<heads>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, #exec.format<bf16>],
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [12, 16]>}

// -----

// expected-error @+1 {{expected the result to have shape [1, 2, 8], but got [1, 2, 4]}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<rows>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>],
  result = #vitattn.layout<[1, 2:4, 4:1]>,
  storage = [f32, #exec.format<bf16>]}

// -----

// expected-error @+1 {{expected the values to have shape [1, 2, 8], but got [1, 3, 8]}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<heads>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>, #vitattn.layout<[1, 3:8, 8:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, f32, #exec.format<bf16>],
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [12, 16]>}

// -----

// expected-error @+1 {{the depth}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<rows>,
  inputs = [#vitattn.layout<[1, 1, n:1]>],
  result = #vitattn.layout<[1, 1, n:1]>,
  storage = [f32, #exec.format<bf16>]}

// -----

// expected-error @+1 {{the values' size}}
exec.quantize @k attributes {
  arrangement = #exec.arrangement<heads>,
  inputs = [#vitattn.layout<[1, 2:8, 8:1]>, #vitattn.layout<[1, 2:n, n:1]>],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, f32, #exec.format<bf16>],
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [12, 16]>}

// -----

// expected-error @+1 {{expected a matmul, an attention and a matmul that together are self-attention}}
exec.layer @layer {
  exec.matmul @k attributes {
    lhs = #vitattn.layout<[1, 2:4, 4:1]>,
    rhs = #vitattn.layout<[1, 4:8, 8:1]>,
    extras = [],
    result = #vitattn.layout<[1, 2:8, 8:1]>}
}
