vitattn_add_library(VitAttnMachines CPU.cpp GPU.cpp)

vitattn_add_library(VitAttnTarget
  CodeGeneration.cpp
  Header.cpp
  MachineCode.cpp
  PTX.cpp
  LINK VitAttnMachines VitAttnDialect VitAttnRuntimeBitcode
)
