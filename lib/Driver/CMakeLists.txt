vitattn_add_library(VitAttnDriver
  CommandLine.cpp
  Compiler.cpp
  CPUList.cpp
  Executable.cpp
  Files.cpp
  GPUCall.cpp
  Npy.cpp
  Report.cpp
  LINK VitAttnImport VitAttnPipelines VitAttnReference VitAttnTarget
)
set_source_files_properties(CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS VITATTN_VERSION="${PROJECT_VERSION}")
