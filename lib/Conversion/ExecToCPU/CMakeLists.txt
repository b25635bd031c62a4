# The passes that plan memory and evaluate weights need only this part.
vitattn_add_library(VitAttnCPUFormats
  Formats/Layouts.cpp
  Formats/PackPanels.cpp
  LINK VitAttnExecDialect
)

vitattn_add_library(VitAttnExecToCPU
  AttentionEmitter.cpp
  CPUToLLVM.cpp
  ExecToCPU.cpp
  Exponential.cpp
  FewQueries.cpp
  KernelEmitter.cpp
  LayerNormEmitter.cpp
  MapEmitter.cpp
  MaskedBlock.cpp
  MatmulEmitter.cpp
  Matrix.cpp
  MicroKernels/BroadcastKernel.cpp
  MicroKernels/FMA.cpp
  MicroKernels/MicroKernel.cpp
  MicroKernels/Portable.cpp
  MicroKernels/X86Dot.cpp
  Quantization.cpp
  QuantizedHeads.cpp
  QuantizedRows.cpp
  QuantizeEmitter.cpp
  QueryTile.cpp
  ReduceEmitter.cpp
  SoftmaxEmitter.cpp
  VectorMath.cpp
  LINK VitAttnCPUFormats VitAttnEmitter
)
target_include_directories(VitAttnExecToCPU PRIVATE .)
