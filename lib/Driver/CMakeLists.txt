vitattn_add_library(VitAttnDriver
  CommandLine.cpp
  Compiler.cpp
  CPUList.cpp
  Drawing.cpp
  Executable.cpp
  Files.cpp
  GPUCall.cpp
  Npy.cpp
  Parsing.cpp
  Progress.cpp
  Report.cpp
  Tool.cpp
  LINK VitAttnImport VitAttnPipelines VitAttnReference VitAttnTarget
)
set_source_files_properties(Tool.cpp PROPERTIES
  COMPILE_DEFINITIONS VITATTN_VERSION="${PROJECT_VERSION}")
