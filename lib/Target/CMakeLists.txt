vitattn_add_library(VitAttnMachines Architecture.cpp CPU.cpp GPU.cpp
  LINK VitAttnRuntimeBitcode
)

vitattn_add_library(VitAttnTarget
  CodeGeneration.cpp
  Header.cpp
  MachineCode.cpp
  PTX.cpp
  Variants.cpp
  LINK VitAttnMachines VitAttnDialect
)
