vitattn_add_library(VitAttnToExec
  MapLayouts.cpp
  NarrowPanels.cpp
  Precision.cpp
  ProgramBuilder.cpp
  VitAttnToExec.cpp
  WeightBlob.cpp
  LINK VitAttnMachines VitAttnExecDialect VitAttnTransforms
)
