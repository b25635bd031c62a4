vitattn_add_library(VitAttnPipelines Pipelines.cpp
  LINK VitAttnExecToCPU VitAttnExecToGPU VitAttnExecTransforms VitAttnToExec
    VitAttnTransforms
)
