find_package(GTest REQUIRED)

add_executable(vitattn-emulator-tests
  AsyncTest.cpp
  DriverTest.cpp
  Harness.cpp
  InstructionTest.cpp
  ThreadTest.cpp
)
add_dependencies(vitattn-emulator-tests VitAttnEmulator)
target_compile_definitions(vitattn-emulator-tests PRIVATE
  EMULATOR_PATH="$<TARGET_FILE:VitAttnEmulator>")
target_include_directories(vitattn-emulator-tests PRIVATE
  ${PROJECT_SOURCE_DIR}/tools)
# The tests spend their time in the emulator, and compile far faster like this.
target_compile_options(vitattn-emulator-tests PRIVATE -O0)
target_link_libraries(vitattn-emulator-tests GTest::gtest_main ${CMAKE_DL_LIBS})
set_target_properties(vitattn-emulator-tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME Emulator COMMAND vitattn-emulator-tests)
