// RUN: vitattn-opt %s --split-input-file --verify-diagnostics --vitattn-exec-to-cpu

// expected-error @+1 {{expected a size in layout #1 to be 8, but got 9}}
exec.softmax @k attributes {input = #vitattn.layout<[1, 1, 8:1]>, result = #vitattn.layout<[1, 1, 9:1]>}

// -----

// expected-error @+1 {{expected layout #0 to have no split contracted dimension}}
exec.matmul @k attributes {
  lhs = #vitattn.layout<[1, 1, (2:1, 2:2)]>, rhs = #vitattn.layout<[1, 4:1, 1]>,
  extras = [], result = #vitattn.layout<[1, 1, 1]>}

// -----

// expected-error @+1 {{has no schedule; run --vitattn-schedule first}}
exec.softmax @k attributes {input = #vitattn.layout<[1, 1, 8:1]>, result = #vitattn.layout<[1, 1, 8:1]>}
exec.program attributes {sizes = [], elements = #vitattn.size<8>} {
^bb0(%in: !exec.buffer):
  exec.dispatch @k(%in, %in)
}
