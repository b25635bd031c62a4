vitattn_add_library(VitAttnExecDialect
  ExecDialect.cpp
  Kernels.cpp
  Layer.cpp
  MapLayouts.cpp
  Program.cpp
  Targets.cpp
  LINK VitAttnDialect VitAttnMachines
)
