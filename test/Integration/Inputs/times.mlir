func.func @times(%x: tensor<1xf32>) -> tensor<1xf32> {
  %w = arith.constant dense<2.0> : tensor<1x1xf32>
  %y = vitattn.linear %x, %w : (tensor<1xf32>, tensor<1x1xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}
