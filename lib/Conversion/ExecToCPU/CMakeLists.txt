vitattn_add_library(VitAttnExecToCPU
  AttentionEmitter.cpp
  CPUToLLVM.cpp
  DotProduct.cpp
  ExecToCPU.cpp
  KernelEmitter.cpp
  LayerNormEmitter.cpp
  MapEmitter.cpp
  MatmulEmitter.cpp
  Matrix.cpp
  MicroKernel.cpp
  NarrowHeads.cpp
  Narrowing.cpp
  ReduceEmitter.cpp
  SoftmaxEmitter.cpp
  VectorMath.cpp
  LINK VitAttnEmitter VitAttnMachines
)
