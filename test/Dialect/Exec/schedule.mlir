// RUN: vitattn-opt %s --vitattn-schedule=cpu=x86-64-v3 | FileCheck %s --check-prefix=AVX2
// RUN: vitattn-opt %s --vitattn-schedule=cpu=x86-64-v4 | FileCheck %s --check-prefix=AVX512

// AVX2: @matmul {{.*}}lanes = 8, tile = [6, 16]
// AVX512: @matmul {{.*}}lanes = 16, tile = [6, 64]
exec.matmul @matmul attributes {
  lhs = #vitattn.layout<[1, 197:768, 768:1]>, rhs = #vitattn.layout<[1, 768:768, 768:1]>,
  extras = [], result = #vitattn.layout<[1, 197:768, 768:1]>}

// Few queries take a narrower, taller tile.
// AVX2: @attention {{.*}}lanes = 8, tile = [6, 16]
// AVX512: @attention {{.*}}lanes = 16, tile = [8, 16]
exec.attention @attention attributes {
  query = #vitattn.layout<[1, 16:12, 12:1]>, key = #vitattn.layout<[1, 16:12, 12:1]>,
  value = #vitattn.layout<[1, 16:12, 12:1]>, extras = [],
  output = #vitattn.layout<[1, 16:12, 12:1]>, scale = 1.0 : f32}

// A schedule that is given is kept.
// AVX2: @softmax {{.*}}lanes = 4, tile = [1, 4], task = [3, 8]
exec.softmax @softmax attributes {
  input = #vitattn.layout<[1, 9:8, 8:1]>, result = #vitattn.layout<[1, 9:8, 8:1]>,
  schedule = #exec.schedule<lanes = 4, tile = [1, 4], task = [3, 8]>}
