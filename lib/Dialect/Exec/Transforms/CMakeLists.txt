vitattn_add_library(VitAttnExecTransforms
  CPU/AssignFormats.cpp
  CPU/FuseQuantize.cpp
  CPU/InsertQuantize.cpp
  CPU/Schedule.cpp
  CPU/Scheduler.cpp
  EvaluateWeights.cpp
  GPU/FuseLayers.cpp
  GPU/StoreFactors.cpp
  GPU/Tile.cpp
  GPU/Tiler.cpp
  PlanMemory.cpp
  ProgramEditor.cpp
  SetTarget.cpp
  ShareKernels.cpp
  LINK VitAttnCPUFormats VitAttnExecDialect VitAttnTransforms
)
target_include_directories(VitAttnExecTransforms PRIVATE .)
