func.func @product(%x: tensor<1x?xf32>, %w: tensor<?x?xf32>) -> tensor<1x?xf32> {
  %y = vitattn.linear %x, %w : (tensor<1x?xf32>, tensor<?x?xf32>) -> tensor<1x?xf32>
  return %y : tensor<1x?xf32>
}
