// DEFINE: %{target} = cpu=x86-64-v3 precision=i8
// DEFINE: %{assign} = vitattn-opt %s --vitattn-set-target='%{target}' --vitattn-assign-formats
// RUN: %{assign} | FileCheck %s -DFASTEST=i8 -DWIDE=i16
// RUN: %{assign} | grep 'format<i8, levels = 127, block = 96, sum = 16,'
// REDEFINE: %{target} = cpu=znver4 precision=i8
// RUN: %{assign} | grep 'format<i8, levels = 127, block = 65536, sum = 32, refinement = 250, rotation = 64>'
// RUN: %{assign} | grep '@attention .* format = #i8_format'
// REDEFINE: %{target} = cpu=znver4 precision=i7
// RUN: %{assign} | grep 'format<i8, levels = 63, .* rotation = 128, paired = true>'
// REDEFINE: %{target} = cpu=sapphirerapids precision=i7
// RUN: %{assign} | not grep paired
// REDEFINE: %{target} = cpu=znver4 precision=bf16
// RUN: %{assign} | FileCheck %s -DFASTEST=bf16 -DWIDE=bf16

// Where bf16 is no faster, the more accurate i16 takes its place.
// REDEFINE: %{target} = cpu=sapphirerapids precision=bf16
// RUN: %{assign} | FileCheck %s -DFASTEST=i16 -DWIDE=i16

// And f32, where integers are no faster.
// REDEFINE: %{target} = cpu=sandybridge precision=i8
// RUN: %{assign} | not grep format
// REDEFINE: %{target} = cpu=znver4 precision=f32
// RUN: %{assign} | not grep format

// CHECK: @constant_weights {{.*}} format = #[[FASTEST]]_format
exec.matmul @constant_weights attributes {
  lhs = #vitattn.layout<[1, 1:64, 64:1]>,
  rhs = #vitattn.layout<[1, 64:64, 64:1]>,
  extras = [],
  result = #vitattn.layout<[1, 1:64, 64:1]>,
  linear,
  packed = #vitattn.packed<16>}

// CHECK: @deep {{.*}} format = #[[FASTEST]]_format
exec.matmul @deep attributes {
  lhs = #vitattn.layout<[1, 1:384, 384:1]>, rhs = #vitattn.layout<[1, 384:64, 64:1]>,
  extras = [], result = #vitattn.layout<[1, 1:64, 64:1]>, linear, packed = #vitattn.packed<16>}

// Under a ten-thousandth of the work is not worth the error of bytes.
// CHECK: @negligible {{.*}} format = #[[WIDE]]_format
exec.matmul @negligible attributes {
  lhs = #vitattn.layout<[1, 1, 1]>, rhs = #vitattn.layout<[1, 1, 32:1]>,
  extras = [], result = #vitattn.layout<[1, 1, 32:1]>, linear, packed = #vitattn.packed<16>}

// CHECK: @patches {{.*}} format = #[[WIDE]]_format
exec.matmul @patches attributes {
  lhs = #vitattn.layout<[1, 64:64, 64:1]>,
  rhs = #vitattn.layout<[1, 64:64, 64:1]>,
  extras = [],
  result = #vitattn.layout<[1, 64:64, 64:1]>,
  linear,
  packed = #vitattn.packed<16>,
  reads_patches}

// CHECK: @weights_as_argument {{.*}} format = #[[WIDE]]_format
exec.matmul @weights_as_argument attributes {
  lhs = #vitattn.layout<[1, 32:64, 64:1]>,
  rhs = #vitattn.layout<[1, 64:64, 64:1]>,
  extras = [],
  result = #vitattn.layout<[1, 32:64, 64:1]>,
  linear}

// CHECK: @attention {{.*}} format = #[[WIDE]]_format
exec.attention @attention attributes {
  query = #vitattn.layout<[1, 64:16, 16:1]>,
  key = #vitattn.layout<[1, 64:16, 16:1]>,
  value = #vitattn.layout<[1, 64:16, 16:1]>,
  extras = [],
  output = #vitattn.layout<[1, 64:16, 16:1]>,
  scale = 1.0 : f32}

// The rest would use each converted factor too few times.
// CHECK-NOT: _format
exec.matmul @few_rows attributes {
  lhs = #vitattn.layout<[1, 31:64, 64:1]>,
  rhs = #vitattn.layout<[1, 64:64, 64:1]>,
  extras = [],
  result = #vitattn.layout<[1, 31:64, 64:1]>,
  linear}
exec.matmul @few_columns attributes {
  lhs = #vitattn.layout<[1, 64:64, 64:1]>,
  rhs = #vitattn.layout<[1, 64:31, 31:1]>,
  extras = [],
  result = #vitattn.layout<[1, 64:31, 31:1]>,
  linear,
  packed = #vitattn.packed<16>}
exec.attention @few_tokens attributes {
  query = #vitattn.layout<[1, 63:16, 16:1]>,
  key = #vitattn.layout<[1, 63:16, 16:1]>,
  value = #vitattn.layout<[1, 63:16, 16:1]>,
  extras = [],
  output = #vitattn.layout<[1, 63:16, 16:1]>,
  scale = 1.0 : f32}
exec.attention @small_head attributes {
  query = #vitattn.layout<[1, 64:15, 15:1]>,
  key = #vitattn.layout<[1, 64:15, 15:1]>,
  value = #vitattn.layout<[1, 64:15, 15:1]>,
  extras = [],
  output = #vitattn.layout<[1, 64:15, 15:1]>,
  scale = 1.0 : f32}
