vitattn_add_library(VitAttnCPU CPU.cpp)

vitattn_add_library(VitAttnTarget
  Header.cpp
  MachineCode.cpp
  LINK VitAttnCPU VitAttnDialect VitAttnRuntimeBitcode
)
