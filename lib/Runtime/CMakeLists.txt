# The pool as an ordinary library, for `vitattn-run --profile` and for tests.
add_library(VitAttnThreadPool STATIC ThreadPool.cpp)
target_link_libraries(VitAttnThreadPool PUBLIC pthread)

# The whole runtime as bitcode, which the compiler links into each model.
find_program(VITATTN_CLANG clang++ HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(VITATTN_LLVM_LINK llvm-link HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
foreach(name Runtime ThreadPool)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${name}.bc
    COMMAND ${VITATTN_CLANG} -std=c++20 -O2 -fPIC -fno-exceptions -fno-rtti
      -fno-ident -march=x86-64 -I${PROJECT_SOURCE_DIR}/include -emit-llvm
      -MD -MF ${name}.d -c ${source} -o ${name}.bc
    DEPENDS ${source}
    DEPFILE ${name}.d)
endforeach()
add_custom_command(OUTPUT runtime.bc
  COMMAND ${VITATTN_LLVM_LINK} Runtime.bc ThreadPool.bc -o runtime.bc
  DEPENDS Runtime.bc ThreadPool.bc)

add_library(VitAttnRuntimeBitcode STATIC Bitcode.cpp runtime.bc)
set_source_files_properties(Bitcode.cpp PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/runtime.bc
  COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

# Never linked; it puts the runtime under the project's warnings and linter.
add_library(VitAttnRuntime OBJECT Runtime.cpp)
