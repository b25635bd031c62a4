# Stands in for the CUDA driver. It is a module, which nothing can link to, and
# has a folder of its own, so that no program finds it by accident.
add_library(VitAttnEmulator MODULE
  BarrierInstructions.cpp
  Block.cpp
  Clock.cpp
  ConvertInstructions.cpp
  Decoder.cpp
  Device.cpp
  DeviceMemory.cpp
  Exports.cpp
  FloatInstructions.cpp
  Floats.cpp
  IntegerInstructions.cpp
  MatrixInstructions.cpp
  MemoryInstructions.cpp
  Modules.cpp
  Parser.cpp
  SelectInstructions.cpp
  SharedMemory.cpp
  Streams.cpp
  Symbols.cpp
  SyncInstructions.cpp
  TensorCore.cpp
  TensorInstructions.cpp
  TensorMap.cpp
  Warp.cpp
  WarpgroupInstructions.cpp
)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(VitAttnEmulator PROPERTIES
  OUTPUT_NAME cuda
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/vitattn/emulator
  CXX_VISIBILITY_PRESET hidden
  LINK_DEPENDS ${exports})
target_compile_options(VitAttnEmulator PRIVATE -O2 -fno-math-errno)
target_link_options(VitAttnEmulator PRIVATE -Wl,-soname,libcuda.so.1
  -Wl,-z,defs -Wl,-z,nodelete "LINKER:--version-script=${exports}")
target_link_libraries(VitAttnEmulator PRIVATE LLVM)
install(TARGETS VitAttnEmulator DESTINATION lib/vitattn/emulator
  COMPONENT tools)
