# The pool as an ordinary library, for `vitattn-run --profile` and for tests.
add_library(VitAttnThreadPool STATIC ThreadPool.cpp)
target_link_libraries(VitAttnThreadPool PUBLIC pthread)

# Each target's runtime as bitcode, which the compiler links into each model.
find_program(VITATTN_CLANG clang++ HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(VITATTN_LLVM_LINK llvm-link HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
foreach(name CPURuntime CUDARuntime Model ThreadPool)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${name}.bc
    COMMAND ${VITATTN_CLANG} -std=c++20 -O2 -fPIC -fno-exceptions -fno-rtti
      -fno-ident -march=x86-64 -I${PROJECT_SOURCE_DIR}/include -emit-llvm
      -MD -MF ${name}.d -c ${source} -o ${name}.bc
    DEPENDS ${source}
    DEPFILE ${name}.d)
endforeach()
add_custom_command(OUTPUT cpu.bc cuda.bc
  COMMAND ${VITATTN_LLVM_LINK} CPURuntime.bc Model.bc ThreadPool.bc -o cpu.bc
  COMMAND ${VITATTN_LLVM_LINK} CUDARuntime.bc Model.bc -o cuda.bc
  DEPENDS CPURuntime.bc CUDARuntime.bc Model.bc ThreadPool.bc)

add_library(VitAttnRuntimeBitcode STATIC Bitcode.cpp cpu.bc cuda.bc)
set_source_files_properties(Bitcode.cpp PROPERTIES
  OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/cpu.bc;${CMAKE_CURRENT_BINARY_DIR}/cuda.bc"
  COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

# Never linked; it puts the runtimes under the project's warnings and linter.
add_library(VitAttnRuntime OBJECT CPURuntime.cpp CUDARuntime.cpp Model.cpp)
