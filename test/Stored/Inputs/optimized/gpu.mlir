module attributes {vitattn.target = #exec.gpu<name = "sm_90a", precision = "bf16">} {
  func.func @tutorial(%arg0: tensor<4x16x96xf32>, %arg1: tensor<96x288xf32>, %arg2: tensor<96x96xf32>, %arg3: tensor<96xf32>) -> (tensor<4x16x96xf32>, tensor<4x8x16x16xf32>) {
    %0 = vitattn.linear %arg0, %arg1 : (tensor<4x16x96xf32>, tensor<96x288xf32>) -> tensor<4x16x288xf32>
    %1 = vitattn.view %0 {layout = #vitattn.layout<[4:4608, 8:12, 16:288, 12:1]>} : (tensor<4x16x288xf32>) -> tensor<4x8x16x12xf32>
    %2 = vitattn.view %0 {layout = #vitattn.layout<[4:4608, 8:12, 16:288, 12:1] + 96>} : (tensor<4x16x288xf32>) -> tensor<4x8x16x12xf32>
    %3 = vitattn.view %0 {layout = #vitattn.layout<[4:4608, 8:12, 16:288, 12:1] + 192>} : (tensor<4x16x288xf32>) -> tensor<4x8x16x12xf32>
    %output, %weights = vitattn.attention %1, %2, %3 {scale = 0.288675129 : f32, vitattn.storage = [#vitattn.layout<[4:1536, 8:12, 16:96, 12:1]>, #vitattn.layout<[4:2048, 8:256, 16:16, 16:1]>]} : (tensor<4x8x16x12xf32>, tensor<4x8x16x12xf32>, tensor<4x8x16x12xf32>) -> (tensor<4x8x16x12xf32>, tensor<4x8x16x16xf32>)
    %4 = vitattn.view %output {layout = #vitattn.layout<[4:1536, 16:12, (8:192, 12:1)]>} : (tensor<4x8x16x12xf32>) -> tensor<4x16x96xf32>
    %5 = vitattn.linear %4, %arg2, %arg3 : (tensor<4x16x96xf32>, tensor<96x96xf32>, tensor<96xf32>) -> tensor<4x16x96xf32>
    return %5, %weights : tensor<4x16x96xf32>, tensor<4x8x16x16xf32>
  }
}

