// Multiplies by 12.
func.func @projections(%x: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %up = arith.constant dense<2.0> : tensor<1x2xf32>
  %down = arith.constant dense<3.0> : tensor<2x1xf32>
  %h = vitattn.linear %x, %up : (tensor<?x1xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
  %y = vitattn.linear %h, %down : (tensor<?x2xf32>, tensor<2x1xf32>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}
