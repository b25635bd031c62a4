// RUN: vitattn-opt %s --vitattn-compose-views --vitattn-narrow-weights | FileCheck %s

!x = tensor<2x3x5x4xf32>
!p = tensor<2x3x5x5xf32>

// CHECK-LABEL: @mean
// CHECK-NEXT: vitattn.attention {{.*}}averaged_heads = 3 {{.*}} tensor<2x5x5xf32>)
// CHECK-NOT: vitattn.reduce
func.func @mean(%x: !x) -> (!x, tensor<2x1x5x5xf32>) {
  %o, %p = vitattn.attention %x, %x, %x {scale = 1.0 : f32} : (!x, !x, !x) -> (!x, !p)
  %mean = vitattn.reduce %p {axis = 1, kind = #vitattn.reduction<mean>} : (!p) -> tensor<2x1x5x5xf32>
  return %o, %mean : !x, tensor<2x1x5x5xf32>
}

// CHECK-LABEL: @row
// CHECK-DAG: %[[Q:.*]] = vitattn.view %arg0 {layout = #vitattn.layout<[2:60, 3:20, 1, 4:1] + 8>}
// CHECK-DAG: vitattn.attention %[[Q]], %arg0, %arg0 {{.*}} tensor<2x3x1x5xf32>)
// CHECK-DAG: vitattn.attention %arg0, %arg0, %arg0 {{.*}} -> tensor<2x3x5x4xf32>
func.func @row(%x: !x) -> (!x, tensor<2x3x1x5xf32>) {
  %o, %p = vitattn.attention %x, %x, %x {scale = 1.0 : f32} : (!x, !x, !x) -> (!x, !p)
  %row = vitattn.slice %p {axis = 2, start = 2} : (!p) -> tensor<2x3x1x5xf32>
  return %o, %row : !x, tensor<2x3x1x5xf32>
}

// A column and a mean over the batch need all the weights.
// CHECK-LABEL: @near_misses
// CHECK-COUNT-2: vitattn.attention {{.*}} tensor<2x3x5x5xf32>)
func.func @near_misses(%x: !x) -> (tensor<2x3x5x1xf32>, tensor<1x3x5x5xf32>) {
  %o0, %p0 = vitattn.attention %x, %x, %x {scale = 1.0 : f32} : (!x, !x, !x) -> (!x, !p)
  %o1, %p1 = vitattn.attention %x, %x, %x {scale = 2.0 : f32} : (!x, !x, !x) -> (!x, !p)
  %column = vitattn.slice %p0 {axis = 3, start = 0} : (!p) -> tensor<2x3x5x1xf32>
  %mean = vitattn.reduce %p1 {axis = 0, kind = #vitattn.reduction<mean>} : (!p) -> tensor<1x3x5x5xf32>
  return %column, %mean : tensor<2x3x5x1xf32>, tensor<1x3x5x5xf32>
}
