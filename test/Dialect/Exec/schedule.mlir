// RUN: vitattn-opt %s --vitattn-schedule=cpu=x86-64-v3 | FileCheck %s --check-prefix=AVX2
// RUN: vitattn-opt %s --vitattn-schedule=cpu=x86-64-v4 | FileCheck %s --check-prefix=AVX512

// L2 holds 170 lines of this depth with AVX2, and a third of them are panels. The
// rows stay whole, since each task packs its own panels. Columns then shrink
// until there are 48 tasks, or one tile.
// AVX2: @matmul {{.*}}lanes = 8, tile = [6, 16], task = [198, 16]
// AVX512: @matmul {{.*}}lanes = 16, tile = [6, 64], task = [198, 64]
exec.matmul @matmul attributes {
  lhs = #vitattn.layout<[1, 197:768, 768:1]>, rhs = #vitattn.layout<[1, 768:768, 768:1]>,
  extras = [], result = #vitattn.layout<[1, 197:768, 768:1]>}

// With packed weights and tasks to spare, only the caches limit a task.
// AVX2: @packed {{.*}}tile = [6, 16], task = [108, 48]
exec.matmul @packed attributes {
  lhs = #vitattn.layout<[1, 19700:768, 768:1]>, rhs = #vitattn.layout<[1, 768:768, 768:1]>,
  packed = #vitattn.packed<16>, extras = [], result = #vitattn.layout<[1, 19700:768, 768:1]>}

// Entries of half the size let twice as many lines fit.
// AVX2: @words {{.*}}tile = [6, 16], task = [210, 112]
exec.matmul @words attributes {
  lhs = #vitattn.layout<[1, 19700:768, 768:1]>, rhs = #vitattn.layout<[1, 768:768, 768:1]>,
  packed = #vitattn.packed<16>, extras = [], result = #vitattn.layout<[1, 19700:768, 768:1]>,
  format = #exec.format<bf16>}

// A task is never cut below about 50,000 multiply-adds.
// AVX2: @tiny {{.*}}task = [18, 32]
exec.matmul @tiny attributes {
  lhs = #vitattn.layout<[1, 18:32, 32:1]>, rhs = #vitattn.layout<[1, 32:32, 32:1]>,
  extras = [], result = #vitattn.layout<[1, 18:32, 32:1]>}

// A tile's scores for one block of keys fill half of L1.
// AVX2: @long {{.*}}tile = [6, 16], task = [252, 256]
// AVX512: @long {{.*}}tile = [6, 64], task = [60, 512]
exec.attention @long attributes {
  query = #vitattn.layout<[12:262144, 4096:64, 64:1]>, key = #vitattn.layout<[12:262144, 4096:64, 64:1]>,
  value = #vitattn.layout<[12:262144, 4096:64, 64:1]>, extras = [],
  output = #vitattn.layout<[12:262144, 4096:64, 64:1]>, scale = 1.0 : f32}

// Work that waits for memory takes runs of about 8,192 elements.
// AVX2: @norm {{.*}}task = [8, 768]
exec.layer_norm @norm attributes {
  input = #vitattn.layout<[1, 197:768, 768:1]>, result = #vitattn.layout<[1, 197:768, 768:1]>,
  extras = [], epsilon = 1.0e-5 : f32}

// Few queries take a thinner, taller tile.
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
  schedule = #exec.cpu_schedule<lanes = 4, tile = [1, 4], task = [3, 8]>}
