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

// expected-error @+1 {{expected no body}}
exec.softmax @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 2:8, 8:1]>} {
^bb0(%x: f32):
  vitattn.yield %x : f32
}

// -----

// expected-error @+1 {{expected a storage for each buffer}}
exec.softmax @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32]}

// -----

// expected-error @+1 {{expected a storage for each buffer}}
exec.softmax @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  storage = [f32, i32]}

// -----

// expected-error @+1 {{expected the right operand to have shape [1, 4, 8], but got [1, 5, 8]}}
exec.matmul @k attributes {
  lhs = #vitattn.layout<[1, 2:4, 4:1]>,
  rhs = #vitattn.layout<[1, 5:8, 8:1]>,
  extras = [],
  result = #vitattn.layout<[1, 2:8, 8:1]>}

// -----

// expected-error @+1 {{expected the result and each extra to have shape [1, 2, 8], but got [1, 3, 8]}}
exec.matmul @k attributes {
  lhs = #vitattn.layout<[1, 2:4, 4:1]>,
  rhs = #vitattn.layout<[1, 4:8, 8:1]>,
  extras = [],
  result = #vitattn.layout<[1, 3:8, 8:1]>}

// -----

// expected-error @+1 {{expected the left operand's columns to have one stride}}
exec.matmul @k attributes {
  lhs = #vitattn.layout<[1, 2:4, (2:1, 2:2)]>,
  rhs = #vitattn.layout<[1, 4:8, 8:1]>,
  extras = [],
  result = #vitattn.layout<[1, 2:8, 8:1]>}

// -----

// expected-error @+1 {{expected a linear's batch to be 1, but got 2}}
exec.matmul @k attributes {
  lhs = #vitattn.layout<[2:8, 2:4, 4:1]>,
  rhs = #vitattn.layout<[2:0, 4:8, 8:1]>,
  extras = [],
  result = #vitattn.layout<[2:16, 2:8, 8:1]>,
  linear}

// -----

// expected-error @+1 {{expected panels as wide as the tile, which is 16, but got 8}}
exec.matmul @k attributes {
  lhs = #vitattn.layout<[1, 2:4, 4:1]>,
  rhs = #vitattn.layout<[1, 4:8, 8:1]>,
  extras = [],
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  packed = #vitattn.packed<8>,
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [12, 16]>}

// -----

// expected-error @+1 {{expected a task of whole blocks of the result's format}}
exec.matmul @k attributes {
  lhs = #vitattn.layout<[1, 2:4, 4:1]>,
  rhs = #vitattn.layout<[1, 4:96, 96:1]>,
  extras = [],
  result = #vitattn.layout<[1, 2:96, 96:1]>,
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [12, 16]>,
  storage = [f32, f32, #exec.format<i8, levels = 127, block = 96, sum = 16, refinement = 50>]}

// -----

// expected-error @+1 {{expected the keys to have shape [1, 3, 4], but got [1, 3, 6]}}
exec.attention @k attributes {
  query = #vitattn.layout<[1, 2:4, 4:1]>,
  key = #vitattn.layout<[1, 3:6, 6:1]>,
  value = #vitattn.layout<[1, 3:5, 5:1]>,
  extras = [],
  output = #vitattn.layout<[1, 2:5, 5:1]>,
  scale = 1.0 : f32}

// -----

// expected-error @+1 {{expected the values to have shape [1, 3, 5], but got [1, 4, 5]}}
exec.attention @k attributes {
  query = #vitattn.layout<[1, 2:4, 4:1]>,
  key = #vitattn.layout<[1, 3:4, 4:1]>,
  value = #vitattn.layout<[1, 4:5, 5:1]>,
  extras = [],
  output = #vitattn.layout<[1, 2:5, 5:1]>,
  scale = 1.0 : f32}

// -----

// expected-error @+1 {{expected the output to have shape [1, 2, 5], but got [1, 2, 4]}}
exec.attention @k attributes {
  query = #vitattn.layout<[1, 2:4, 4:1]>,
  key = #vitattn.layout<[1, 3:4, 4:1]>,
  value = #vitattn.layout<[1, 3:5, 5:1]>,
  extras = [],
  output = #vitattn.layout<[1, 2:4, 4:1]>,
  scale = 1.0 : f32}

// -----

// expected-error @+1 {{expected the weights and each extra to have shape [1, 2, 3], but got [1, 3, 2]}}
exec.attention @k attributes {
  query = #vitattn.layout<[1, 2:4, 4:1]>,
  key = #vitattn.layout<[1, 3:4, 4:1]>,
  value = #vitattn.layout<[1, 3:5, 5:1]>,
  extras = [],
  output = #vitattn.layout<[1, 2:5, 5:1]>,
  scale = 1.0 : f32,
  weights = #vitattn.layout<[1, 3:2, 2:1]>}

// -----

// expected-error @+1 {{expected the keys' columns to have one stride}}
exec.attention @k attributes {
  query = #vitattn.layout<[1, 2:4, 4:1]>,
  key = #vitattn.layout<[1, 3:4, (2:1, 2:2)]>,
  value = #vitattn.layout<[1, 3:5, 5:1]>,
  extras = [],
  output = #vitattn.layout<[1, 2:5, 5:1]>,
  scale = 1.0 : f32}

// -----

// expected-error @+1 {{expected the values' rows to have one stride}}
exec.attention @k attributes {
  query = #vitattn.layout<[1, 2:4, 4:1]>,
  key = #vitattn.layout<[1, 4:4, 4:1]>,
  value = #vitattn.layout<[1, (2:5, 2:10), 5:1]>,
  extras = [],
  output = #vitattn.layout<[1, 2:5, 5:1]>,
  scale = 1.0 : f32}

// -----

// expected-error @+1 {{expected blocks of keys that are a multiple of 4 and of two tiles, but got 6}}
exec.attention @k attributes {
  query = #vitattn.layout<[1, 2:4, 4:1]>,
  key = #vitattn.layout<[1, 3:4, 4:1]>,
  value = #vitattn.layout<[1, 3:5, 5:1]>,
  extras = [],
  output = #vitattn.layout<[1, 2:5, 5:1]>,
  scale = 1.0 : f32,
  schedule = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [6, 16]>}

// -----

// expected-error @+1 {{expected each operand to have shape [1, 2, 8], but got [1, 8, 2]}}
exec.layer_norm @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  extras = [],
  result = #vitattn.layout<[1, 8:2, 2:1]>,
  epsilon = 1.0 : f32}

// -----

// expected-error @+1 {{expected the result to have shape [1, 1, 8], but got [1, 2, 8]}}
exec.reduce @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 2:8, 8:1]>,
  kind = #vitattn.reduction<sum>}

// -----

// expected-error @+1 {{expected no body}}
exec.reduce @k attributes {
  input = #vitattn.layout<[1, 2:8, 8:1]>,
  result = #vitattn.layout<[1, 1:8, 8:1]>,
  kind = #vitattn.reduction<sum>} {
^bb0(%x: f32):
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
