// RUN: vitattn-opt %S/roundtrip.mlir --vitattn-decompose \
// RUN:   | FileCheck %s --implicit-check-not='{{epilogue|vitattn.attention|vitattn.pack}}'

// CHECK-LABEL: @fused
// CHECK: vitattn.linear %arg0, %cst, %arg1 :
// CHECK: vitattn.elementwise
// CHECK: vitattn.matmul {{.*}} {transpose_rhs}
// CHECK: vitattn.scale {{.*}} {factor = 5.000000e-01 : f32}
// CHECK: arith.select
// CHECK: vitattn.softmax
// CHECK: arith.cmpf uno
