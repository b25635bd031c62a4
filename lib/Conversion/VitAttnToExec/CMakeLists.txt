vitattn_add_library(VitAttnToExec
  ProgramBuilder.cpp
  VitAttnToExec.cpp
  WeightBlob.cpp
  LINK VitAttnExecDialect VitAttnTransforms
)
