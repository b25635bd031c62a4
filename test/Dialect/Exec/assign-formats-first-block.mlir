// RUN: vitattn-opt %s --vitattn-set-target='cpu=znver4 precision=i7' --vitattn-assign-formats \
// RUN:   --mlir-print-local-scope | FileCheck %s

// The block that follows an image's patches is more accurate than the others.

#rows = #vitattn.layout<[1, 64:256, 256:1]>
#weights = #vitattn.layout<[1, 256:256, 256:1]>

exec.matmul @patches attributes {
  lhs = #rows, rhs = #weights, extras = [], result = #rows, linear, packed = #vitattn.packed<64>, reads_patches}
exec.attention @first_attention attributes {
  query = #rows, key = #rows, value = #rows, extras = [], output = #rows, scale = 1.0 : f32}

// CHECK: @first_output {{.*}} format = #exec.format<i16,
exec.matmul @first_output attributes {
  lhs = #rows, rhs = #weights, extras = [], result = #rows, linear, packed = #vitattn.packed<64>}

// CHECK: @first_mlp {{.*}} format = #exec.format<i8, levels = 127,
exec.matmul @first_mlp attributes {
  lhs = #rows, rhs = #weights, extras = [], result = #rows, linear, packed = #vitattn.packed<64>}
exec.attention @second_attention attributes {
  query = #rows, key = #rows, value = #rows, extras = [], output = #rows, scale = 1.0 : f32}

// CHECK: @second_output {{.*}} format = #exec.format<i8, levels = 63,
exec.matmul @second_output attributes {
  lhs = #rows, rhs = #weights, extras = [], result = #rows, linear, packed = #vitattn.packed<64>}
