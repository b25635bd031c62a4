vitattn_add_library(VitAttnRandomGraphs
  Arithmetic.cpp
  Attention.cpp
  Generator.cpp
  Judge.cpp
  Layouts.cpp
  Shrinker.cpp
  Trial.cpp
  LINK VitAttnHarness
)

add_executable(vitattn-random-graphs vitattn-random-graphs.cpp)
vitattn_configure(vitattn-random-graphs VitAttnRandomGraphs)
set_target_properties(vitattn-random-graphs PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)
add_test(NAME RandomGraphs COMMAND vitattn-random-graphs --count=100)
