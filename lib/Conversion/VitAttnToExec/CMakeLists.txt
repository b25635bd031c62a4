vitattn_add_library(VitAttnToExec
  ProgramBuilder.cpp
  VitAttnToExec.cpp
  LINK VitAttnExecDialect VitAttnTransforms
)
