vitattn_add_library(VitAttnExecTransforms
  PlanMemory.cpp
  Schedule.cpp
  ShareKernels.cpp
  LINK VitAttnCPU VitAttnExecDialect
)
