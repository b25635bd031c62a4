vitattn_add_library(VitAttnExecTransforms
  FuseLayers.cpp
  FuseNarrowing.cpp
  PlanMemory.cpp
  Schedule.cpp
  ShareKernels.cpp
  Tile.cpp
  Tiler.cpp
  LINK VitAttnMachines VitAttnExecDialect
)
