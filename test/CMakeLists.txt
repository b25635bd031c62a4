find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(VITATTN_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(lit.site.cfg.py.in examples/lit.site.cfg.py @ONLY)
add_test(NAME lit
  COMMAND ${Python3_EXECUTABLE} ${VITATTN_LIT} -sv
    ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/examples)

add_subdirectory(Emulator)
add_subdirectory(Unit)
add_subdirectory(Fuzz)
