// RUN: vitattn-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x4xf32>, %w: tensor<6x4xf32>) {
  // expected-error @+1 {{expected the rows of the [in, out] weight to be 4, but got 6}}
  %0 = vitattn.linear %x, %w : (tensor<2x4xf32>, tensor<6x4xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<4x6xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected the bias to have shape [6], but got [4]}}
  %0 = vitattn.linear %x, %w, %b : (tensor<2x4xf32>, tensor<4x6xf32>, tensor<4xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{expected a region that uses the extra operands}}
  %0 = vitattn.linear %x, %x with(%x) : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{expected the contracted dimension of the right operand to be 3, but got 2}}
  %0 = vitattn.matmul %a, %a : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4x4xf32>, %b: tensor<3x4x4xf32>) {
  // expected-error @+1 {{expected the leading dimensions of operand #1 to broadcast with [2], but got [3]}}
  %0 = vitattn.matmul %a, %b : (tensor<2x4x4xf32>, tensor<3x4x4xf32>) -> tensor<2x4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{expected operand #0 to have rank 2 or more, but got rank 1}}
  %0 = vitattn.matmul %a, %a : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected the axis to be in [-2, 1], but got 2}}
  %0 = vitattn.softmax %x {axis = 2} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected the result's element count to be 8, but got 9}}
  %0 = vitattn.reshape %x : (tensor<2x4xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected 'perm' to list each of the input's 2 axes once, but got [1, 1]}}
  %0 = vitattn.transpose %x {perm = array<i64: 1, 1>} : (tensor<2x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected the result to have shape [4, 2], but got [2, 4]}}
  %0 = vitattn.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<2x7xf32>) {
  // expected-error @+1 {{expected the sum of the parts' sizes to be 7, but got 6}}
  %0:2 = vitattn.split %x {axis = -1} : (tensor<2x7xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>)
  return
}

// -----

func.func @f(%x: tensor<7xf32>) {
  // expected-error @+1 {{expected the slice to stay below 7, but it takes 3 indices from 3 in steps of 2}}
  %0 = vitattn.slice %x {axis = 0, start = 3, step = 2} : (tensor<7xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error @+1 {{expected the input to broadcast to [3, 2], but got [3]}}
  %0 = vitattn.broadcast %x : (tensor<3xf32>) -> tensor<3x2xf32>
  return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected the layout to stay within the input's 8 elements}}
  %0 = vitattn.view %x {layout = #vitattn.layout<[4:2] + 2>} : (tensor<8xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x3xf32>) {
  // expected-error @+1 {{expected input #1 to have shape [2, 3], but got [3, 3]}}
  %0 = vitattn.concat %a, %b {axis = 1} : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @f(%w: tensor<2x3xf32>) {
  // expected-error @+1 {{expected the input to be computed from constants alone}}
  %0 = vitattn.pack %w : (tensor<2x3xf32>) -> tensor<2x3xf32, #vitattn.packed<8>>
  return
}

// -----

func.func @f(%w: tensor<2x3xf32>, %gain: tensor<2xf32>) {
  // expected-error @+1 {{expected the factors to broadcast to [2, 3], but got [2]}}
  %0 = vitattn.rescale %w, %gain : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%q: tensor<2x4xf32>, %k: tensor<3x4xf32>) {
  // expected-error @+1 {{expected the number of values to be 3, but got 2}}
  %0 = vitattn.attention %q, %k, %q {scale = 1.0 : f32} : (tensor<2x4xf32>, tensor<3x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  %0 = vitattn.elementwise %x : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    // expected-error @+1 {{'math.sin' op is not supported in a scalar region}}
    %1 = math.sin %a : f32
    vitattn.yield %1 : f32
  }
  return
}

// -----

func.func @f(%x: tensor<0x4xf32>) {
  // expected-error @+1 {{expected a tensor of 1 to 2^40 elements, but got 'tensor<0x4xf32>'}}
  %0 = vitattn.softmax %x {axis = 0} : (tensor<0x4xf32>) -> tensor<0x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4294967296x4294967296xf32>) {
  // expected-error @+1 {{expected a tensor of 1 to 2^40 elements}}
  %0 = vitattn.reshape %x : (tensor<4294967296x4294967296xf32>) -> tensor<4294967296x4294967296xf32>
  return
}

// -----

// expected-error @+1 {{expected one extent for each '?', which makes 2, but got 1}}
func.func private @f(tensor<?x?xf32, #vitattn.extents<batch>>)

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{expected a storage that gives each element of [2, 2] its own place}}
  %0 = vitattn.softmax %x {axis = 0, vitattn.storage = [#vitattn.layout<[2:1, 2:1]>]} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @causal(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{has no attribute 'is_causal'; it takes only 'averaged_heads', 'scale', 'zero_nan_rows'}}
  %y = vitattn.attention %x, %x, %x {scale = 1.0 : f32, is_causal} : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @transposed_weight(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{has no attribute 'transpose_rhs'; it takes none}}
  %y = vitattn.linear %x, %x {transpose_rhs} : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @norm_axis(%x: tensor<4x4xf32>) {
  %fine = vitattn.layer_norm %x {epsilon = 1.0 : f32, mine.note = 0} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  // expected-error @+1 {{has no attribute 'axis'; it takes only 'epsilon', 'rms'}}
  %y = vitattn.layer_norm %x {epsilon = 1.0 : f32, axis = 0} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @generic_form(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{has no attribute 'transpose_b'; it takes only 'transpose_rhs'}}
  %y = "vitattn.matmul"(%x, %x) <{transpose_b}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @scalar_attribute(%x: tensor<4xf32>) {
  %y = vitattn.elementwise %x : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%s: f32):
    // expected-error @+1 {{has no attribute 'base'}}
    %r = math.log %s {base = 2} : f32
    vitattn.yield %r : f32
  }
  return
}
