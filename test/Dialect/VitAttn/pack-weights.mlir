// RUN: vitattn-opt %s --vitattn-pack-weights=cpu=x86-64-v3 | FileCheck %s -DWIDTH=16
// RUN: vitattn-opt %s --vitattn-pack-weights=cpu=x86-64-v4 | FileCheck %s -DWIDTH=64
// RUN: not vitattn-opt %s --vitattn-pack-weights=cpu=z80 2>&1 | FileCheck %s --check-prefix=ERROR

// ERROR: error: unknown CPU 'z80'; use native

!t = tensor<100x100xf32>

// CHECK: %[[W:.*]] = vitattn.pack {{.*}} #vitattn.packed<[[WIDTH]]>
// CHECK-NEXT: vitattn.linear %arg0, %[[W]]
// CHECK-NEXT: vitattn.linear %{{.*}}, %[[W]]
// CHECK-NEXT: vitattn.linear %{{.*}}, %arg0
func.func @shared(%x: !t) -> !t {
  %w = arith.constant dense<1.0> : !t
  %0 = vitattn.linear %x, %w : (!t, !t) -> !t
  %1 = vitattn.linear %0, %w : (!t, !t) -> !t
  %2 = vitattn.linear %1, %x : (!t, !t) -> !t
  return %2 : !t
}
