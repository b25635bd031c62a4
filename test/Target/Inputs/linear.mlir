func.func @linear(%x: tensor<96x64xf32>) -> tensor<96x128xf32> {
  %w = arith.constant dense<0.5> : tensor<64x128xf32>
  %y = vitattn.linear %x, %w : (tensor<96x64xf32>, tensor<64x128xf32>) -> tensor<96x128xf32>
  return %y : tensor<96x128xf32>
}
