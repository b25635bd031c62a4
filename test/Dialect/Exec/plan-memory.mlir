// RUN: vitattn-opt %s --vitattn-plan-memory | FileCheck %s

exec.softmax @k attributes {input = #vitattn.layout<[1, 1, 8:1]>, result = #vitattn.layout<[1, 1, 8:1]>}

// The third buffer takes the place of the first. The last has its own arena.
// CHECK: workspace = #vitattn.size<384 + 64 * batch>
// CHECK: exec.alloc <256> at <0>
// CHECK: exec.alloc <100> at <256>
// CHECK: exec.alloc <200> at <0>
// CHECK: exec.alloc <32 * batch> at <384>
exec.program attributes {
  sizes = ["batch"], elements = #vitattn.size<8>,
  inputs = [#vitattn.size<32>], outputs = [#vitattn.size<32>]} {
^bb0(%in: !exec.buffer, %out: !exec.buffer):
  %0 = exec.alloc <256> : !exec.buffer
  %1 = exec.alloc <100> : !exec.buffer
  %2 = exec.alloc <200> : !exec.buffer
  %3 = exec.alloc <32 * batch> : !exec.buffer
  exec.dispatch @k(%in, %0) : !exec.buffer, !exec.buffer
  exec.dispatch @k(%0, %1) : !exec.buffer, !exec.buffer
  exec.dispatch @k(%1, %2) : !exec.buffer, !exec.buffer
  exec.dispatch @k(%2, %3) : !exec.buffer, !exec.buffer
  exec.dispatch @k(%3, %out) : !exec.buffer, !exec.buffer
}
