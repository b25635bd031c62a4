func.func @self_attention(%x: tensor<?x?x8xf32>) -> (tensor<?x?x8xf32>, tensor<?x?x?xf32>) {
  %s = vitattn.matmul %x, %x {transpose_rhs} : (tensor<?x?x8xf32>, tensor<?x?x8xf32>) -> tensor<?x?x?xf32>
  %p = vitattn.softmax %s {axis = -1} : (tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  %y = vitattn.matmul %p, %x : (tensor<?x?x?xf32>, tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  return %y, %p : tensor<?x?x8xf32>, tensor<?x?x?xf32>
}
