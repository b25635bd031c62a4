// RUN: vitattn-opt %s --vitattn-to-exec --vitattn-share-kernels | FileCheck %s

!t = tensor<4x4xf32>

// The scales differ only in a constant of their bodies.
// CHECK: exec.map @map_0
// CHECK: exec.map @map_1
// CHECK-NOT: exec.map
// CHECK: exec.dispatch @map_0
// CHECK: exec.dispatch @map_1
// CHECK: exec.dispatch @map_0
func.func @f(%x: !t) -> !t {
  %0 = vitattn.scale %x {factor = 2.0 : f32} : (!t) -> !t
  %1 = vitattn.scale %0 {factor = 3.0 : f32} : (!t) -> !t
  %2 = vitattn.scale %1 {factor = 2.0 : f32} : (!t) -> !t
  return %2 : !t
}
