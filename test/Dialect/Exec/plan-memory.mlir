// RUN: vitattn-opt %s --vitattn-plan-memory | FileCheck %s

exec.softmax @k attributes {input = #vitattn.layout<[1, 1, 8:1]>, result = #vitattn.layout<[1, 1, 8:1]>}

// The third buffer takes the place of the first. The last has its own arena.
// CHECK: workspace = #vitattn.size<384 + 64 * batch>
// CHECK: exec.alloc <256> at <0>
// CHECK: exec.alloc <100> at <256>
// CHECK: exec.alloc <200> at <0>
// CHECK: exec.alloc <32 * batch> at <384>
exec.program attributes {sizes = ["batch"], elements = #vitattn.size<8>} {
^bb0(%in: !exec.buffer, %out: !exec.buffer):
  %0 = exec.alloc <256>
  %1 = exec.alloc <100>
  %2 = exec.alloc <200>
  %3 = exec.alloc <32 * batch>
  exec.dispatch @k(%in, %0)
  exec.dispatch @k(%0, %1)
  exec.dispatch @k(%1, %2)
  exec.dispatch @k(%2, %3)
  exec.dispatch @k(%3, %out)
}
