// A stored model with every op, attribute and type of the graph dialect. Like
// the bytecode beside it, it stands for users' files, so it is never edited.

#batch = #vitattn.extents<batch>
#heads = #vitattn.extents<2 * batch>

func.func @every_op(%x: tensor<?x4x8xf32, #batch>, %keep: tensor<4xi1>,
                    %half: tensor<4xf16>, %brain: tensor<4xbf16>,
                    %int: tensor<4xi32>, %long: tensor<4xi64>)
    -> (tensor<?x4x8xf32, #batch>, tensor<?x4x4xf32, #batch>,
        tensor<?x3x8xf32, #batch>, tensor<4xf16>)
    attributes {note = #vitattn.size<64 + 32 * batch>} {
  %w0 = arith.constant dense_resource<row> : tensor<1x8xf32>
  %gain = arith.constant dense<[[1.0], [-0.5], [0.25], [2.0], [-1.0], [0.5], [1.5], [-2.0]]> : tensor<8x1xf32>
  %bias = arith.constant dense<0.125> : tensor<8xf32>
  %w1 = vitattn.broadcast %w0 : (tensor<1x8xf32>) -> tensor<8x8xf32>
  %w2 = vitattn.rescale %w1, %gain : (tensor<8x8xf32>, tensor<8x1xf32>) -> tensor<8x8xf32>
  %w = vitattn.pack %w2 : (tensor<8x8xf32>) -> tensor<8x8xf32, #vitattn.packed<16>>

  %n = vitattn.layer_norm %x with(%bias) {epsilon = 0.5 : f32, rms}
      : (tensor<?x4x8xf32, #batch>, tensor<8xf32>) -> tensor<?x4x8xf32, #batch> epilogue {
  ^bb0(%value: f32, %shift: f32):
    %shifted = arith.subf %value, %shift : f32
    vitattn.yield %shifted : f32
  }
  %y = vitattn.linear %n, %w, %bias with(%x) {vitattn.storage = [#vitattn.layout<[batch:32, 4:1, 8:4]>]}
      : (tensor<?x4x8xf32, #batch>, tensor<8x8xf32, #vitattn.packed<16>>, tensor<8xf32>, tensor<?x4x8xf32, #batch>)
      -> tensor<?x4x8xf32, #batch> epilogue {
  ^bb0(%product: f32, %residual: f32):
    %sum = arith.addf %product, %residual : f32
    vitattn.yield %sum : f32
  }

  %q0 = vitattn.reshape %y : (tensor<?x4x8xf32, #batch>) -> tensor<?x4x2x4xf32, #batch>
  %q1 = vitattn.transpose %q0 {perm = array<i64: 0, 2, 1, 3>} : (tensor<?x4x2x4xf32, #batch>) -> tensor<?x2x4x4xf32, #batch>
  %q = vitattn.reshape %q1 : (tensor<?x2x4x4xf32, #batch>) -> tensor<?x4x4xf32, #heads>
  %k = vitattn.view %x {layout = #vitattn.layout<[(batch:32, 2:2), 4:8, (2:1, 2:0)] + 4>}
      : (tensor<?x4x8xf32, #batch>) -> tensor<?x4x4xf32, #heads>
  %o, %map = vitattn.attention %q, %k, %q with(%keep) {scale = 0.5 : f32, zero_nan_rows, averaged_heads = 2}
      : (tensor<?x4x4xf32, #heads>, tensor<?x4x4xf32, #heads>, tensor<?x4x4xf32, #heads>, tensor<4xi1>)
      -> (tensor<?x4x4xf32, #heads>, tensor<?x4x4xf32, #batch>) scores {
  ^bb0(%score: f32, %kept: i1):
    %never = arith.constant 0xFF800000 : f32
    %masked = arith.select %kept, %score, %never : f32
    vitattn.yield %masked : f32
  }
  %rows = vitattn.reshape %o : (tensor<?x4x4xf32, #heads>) -> tensor<?x4x8xf32, #batch>

  %top, %rest = vitattn.split %rows {axis = 1} : (tensor<?x4x8xf32, #batch>) -> (tensor<?x1x8xf32, #batch>, tensor<?x3x8xf32, #batch>)
  %odd = vitattn.slice %x {axis = -2, start = 1, step = 2} : (tensor<?x4x8xf32, #batch>) -> tensor<?x2x8xf32, #batch>
  %s = vitattn.matmul %rest, %odd {transpose_rhs} : (tensor<?x3x8xf32, #batch>, tensor<?x2x8xf32, #batch>) -> tensor<?x3x2xf32, #batch>
  %z = vitattn.scale %s {factor = 0.25 : f32} : (tensor<?x3x2xf32, #batch>) -> tensor<?x3x2xf32, #batch>
  %p = vitattn.softmax %z {axis = 1} : (tensor<?x3x2xf32, #batch>) -> tensor<?x3x2xf32, #batch>
  %mixed = vitattn.matmul %p, %odd : (tensor<?x3x2xf32, #batch>, tensor<?x2x8xf32, #batch>) -> tensor<?x3x8xf32, #batch>
  %joined = vitattn.concat %mixed, %top {axis = 1} : (tensor<?x3x8xf32, #batch>, tensor<?x1x8xf32, #batch>) -> tensor<?x4x8xf32, #batch>

  %total = vitattn.reduce %x {axis = 1, kind = #vitattn.reduction<sum>} : (tensor<?x4x8xf32, #batch>) -> tensor<?x1x8xf32, #batch>
  %mean = vitattn.reduce %x {axis = 1, kind = #vitattn.reduction<mean>} : (tensor<?x4x8xf32, #batch>) -> tensor<?x1x8xf32, #batch>
  %max = vitattn.reduce %x {axis = 1, kind = #vitattn.reduction<max>} : (tensor<?x4x8xf32, #batch>) -> tensor<?x1x8xf32, #batch>
  %pooled = vitattn.concat %total, %mean, %max {axis = 1}
      : (tensor<?x1x8xf32, #batch>, tensor<?x1x8xf32, #batch>, tensor<?x1x8xf32, #batch>) -> tensor<?x3x8xf32, #batch>

  %converted = vitattn.elementwise %half, %brain, %int, %long
      : (tensor<4xf16>, tensor<4xbf16>, tensor<4xi32>, tensor<4xi64>) -> tensor<4xf16> {
  ^bb0(%a: f16, %b: bf16, %c: i32, %d: i64):
    %0 = arith.extf %a : f16 to f32
    %1 = arith.extf %b : bf16 to f32
    %2 = arith.sitofp %c : i32 to f32
    %3 = arith.sitofp %d : i64 to f32
    %4 = arith.mulf %0, %1 : f32
    %5 = arith.divf %2, %3 : f32
    %6 = math.absf %5 : f32
    %7 = arith.addf %4, %6 : f32
    %8 = arith.truncf %7 : f32 to f16
    vitattn.yield %8 : f16
  }
  return %joined, %map, %pooled, %converted
      : tensor<?x4x8xf32, #batch>, tensor<?x4x4xf32, #batch>, tensor<?x3x8xf32, #batch>, tensor<4xf16>
}

{-#
  dialect_resources: {
    builtin: {
      row: "0x040000000000C0BE000080BE000000BE000000000000003E0000803E0000C03E0000003F"
    }
  }
#-}
