// RUN: vitattn-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected a format of floats to have only its type}}
module attributes {test.a = #exec.format<bf16, levels = 127, block = 96, sum = 16, refinement = 50>} {}

// -----

// expected-error @+1 {{expected entries of f32, f16, bf16, i16 or i8, but got 'i7'}}
module attributes {test.a = #exec.format<i7, levels = 127, block = 96, sum = 16, refinement = 50>} {}

// -----

// expected-error @+1 {{expected 1 to 127 levels, but got 128}}
module attributes {test.a = #exec.format<i8, levels = 128, block = 96, sum = 16, refinement = 50>} {}

// -----

// expected-error @+1 {{expected sums of 32 bits, or of 16 for bytes, but got 16}}
module attributes {test.a = #exec.format<i16, levels = 127, block = 96, sum = 16, refinement = 50>} {}

// -----

// expected-error @+1 {{expected a block of 16, 32, ... or 96 entries, but got 128}}
module attributes {test.a = #exec.format<i8, levels = 127, block = 128, sum = 16, refinement = 50>} {}

// -----

// expected-error @+1 {{expected a block of 16, 32, ... or 65536 entries, but got 100}}
module attributes {test.a = #exec.format<i8, levels = 127, block = 100, sum = 32, refinement = 50>} {}

// -----

// expected-error @+1 {{expected a refinement from 1 to twice the levels, but got 255}}
module attributes {test.a = #exec.format<i8, levels = 127, block = 96, sum = 16, refinement = 255>} {}

// -----

// expected-error @+1 {{expected 4, 8 or 16 lanes, but got 5}}
module attributes {test.a = #exec.cpu_schedule<lanes = 5, tile = [6, 16], task = [12, 16]>} {}

// -----

// expected-error @+1 {{in whole vectors, but got [6, 12]}}
module attributes {test.a = #exec.cpu_schedule<lanes = 8, tile = [6, 12], task = [12, 16]>} {}

// -----

// expected-error @+1 {{expected a task of whole tiles, but got [8, 16]}}
module attributes {test.a = #exec.cpu_schedule<lanes = 8, tile = [6, 16], task = [8, 16]>} {}

// -----

// expected-error @+1 {{expected 1 to 8 warps and stages, but got 9 and 2}}
module attributes {test.a = #exec.gpu_tiling<warps = 9, tile = [64, 64, 64], stages = 2>} {}

// -----

// expected-error @+1 {{with equal strips for the warps, but got [48, 64, 64]}}
module attributes {test.a = #exec.gpu_tiling<warps = 4, tile = [48, 64, 64], stages = 2>} {}

// -----

// expected-error @+1 {{expected 16 or 32 registers of 4, 8 or 16 lanes, but got 16 of 3}}
module attributes {test.a = #exec.cpu<name = "k8", features = "", lanes = 3, registers = 16, l1 = 32768, l2 = 65536, precision = "f32">} {}

// -----

// expected-error @+1 {{expected caches of 1 byte to 2 GB, but got 0 and 65536}}
module attributes {test.a = #exec.cpu<name = "k8", features = "", lanes = 8, registers = 16, l1 = 0, l2 = 65536, precision = "f32">} {}

// -----

// expected-error @+1 {{expected a precision of f32, i16, f16, bf16, i8 or i7, but got 'i4'}}
module attributes {test.a = #exec.cpu<name = "k8", features = "", lanes = 8, registers = 16, l1 = 32768, l2 = 65536, precision = "i4">} {}

// -----

// expected-error @+1 {{unknown GPU 'sm_35'}}
module attributes {test.a = #exec.gpu<name = "sm_35", precision = "f32">} {}

// -----

// expected-error @+1 {{expected a precision of f32, f16 or bf16 for a GPU, but got 'i8'}}
module attributes {test.a = #exec.gpu<name = "sm_80", precision = "i8">} {}

// -----

// expected-error @+1 {{has unknown attribute "exec.fast"}}
module attributes {exec.fast} {}

// -----

// expected-error @+1 {{expected 1 to 63 levels, but got 127}}
module attributes {test.a = #exec.format<i8, levels = 127, block = 128, sum = 32, refinement = 50, paired = true>} {}

// -----

// expected-error @+1 {{expected a paired format to have sums of 32 bits}}
module attributes {test.a = #exec.format<i8, levels = 63, block = 96, sum = 16, refinement = 50, paired = true>} {}

// -----

// expected-error @+1 {{in runs of 16, 32, 64 or 128 that divide the block}}
module attributes {test.a = #exec.format<i8, levels = 127, block = 96, sum = 16, refinement = 50, rotation = 64>} {}

// -----

// expected-error @+1 {{expected 'vitattn.target' on a module, as an #exec.cpu or #exec.gpu}}
module attributes {vitattn.target = "znver4"} {}
