vitattn_add_library(VitAttnExecToCPU
  AttentionEmitter.cpp
  Builder.cpp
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
  LINK VitAttnExecDialect
)
