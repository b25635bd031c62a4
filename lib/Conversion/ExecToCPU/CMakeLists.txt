vitattn_add_library(VitAttnExecToCPU
  AttentionEmitter.cpp
  CPUToLLVM.cpp
  ExecToCPU.cpp
  KernelEmitter.cpp
  LayerNormEmitter.cpp
  MapEmitter.cpp
  MatmulEmitter.cpp
  Matrix.cpp
  MicroKernel.cpp
  ReduceEmitter.cpp
  SoftmaxEmitter.cpp
  VectorMath.cpp
  LINK VitAttnEmitter
)
