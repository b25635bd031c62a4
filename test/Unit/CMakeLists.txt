find_package(GTest REQUIRED)
include(GoogleTest)

vitattn_add_library(VitAttnHarness Harness.cpp
  LINK VitAttnDriver VitAttnThreadPool GTest::gtest)
target_include_directories(VitAttnHarness PUBLIC .)
add_dependencies(VitAttnHarness VitAttnEmulator)
set_source_files_properties(Harness.cpp PROPERTIES
  COMPILE_DEFINITIONS VITATTN_EMULATOR="$<TARGET_FILE:VitAttnEmulator>")

add_subdirectory(RandomGraphs)

add_executable(vitattn-unit-tests
  ChecksumTest.cpp
  GPUTest.cpp
  HardDataTest.cpp
  LayerTest.cpp
  LayoutTest.cpp
  MaskedBlockTest.cpp
  PitfallTest.cpp
  PrecisionTest.cpp
  RandomGraphTest.cpp
  ReferenceTest.cpp
  RewriteTest.cpp
)
vitattn_configure(vitattn-unit-tests VitAttnRandomGraphs GTest::gtest_main)
set_target_properties(vitattn-unit-tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(vitattn-unit-tests)

# The pool is built again here, under ThreadSanitizer.
add_executable(vitattn-pool-tests
  CoresTest.cpp
  ThreadPoolTest.cpp
  ${PROJECT_SOURCE_DIR}/lib/Runtime/Cores.cpp
  ${PROJECT_SOURCE_DIR}/lib/Runtime/ThreadPool.cpp
)
target_compile_options(vitattn-pool-tests PRIVATE -g -fsanitize=thread)
target_link_libraries(vitattn-pool-tests -fsanitize=thread GTest::gtest_main)
set_target_properties(vitattn-pool-tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME ThreadPool COMMAND vitattn-pool-tests)
