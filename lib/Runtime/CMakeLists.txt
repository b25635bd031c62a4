# The pool as an ordinary library, for `vitattn-run --profile` and for tests.
add_library(VitAttnThreadPool STATIC Cores.cpp ThreadPool.cpp)
target_link_libraries(VitAttnThreadPool PUBLIC pthread)

find_program(VITATTN_CLANG clang++ HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(VITATTN_LLVM_LINK llvm-link HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set(clang ${VITATTN_CLANG} -std=c++20 -O2 -fPIC -fno-exceptions -fno-rtti
  -fno-ident -I${PROJECT_SOURCE_DIR}/include)

# vitattn_add_runtimes(architecture flag...) builds each target's runtime as
# bitcode, which the compiler links into each model.
function(vitattn_add_runtimes arch)
  foreach(name Cores CPUFeatures CPURuntime CUDACall CUDAContext Model
      ThreadPool)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
    add_custom_command(OUTPUT ${arch}-${name}.bc
      COMMAND ${clang} --target=${arch}-linux-gnu ${ARGN} -emit-llvm
        -MD -MF ${arch}-${name}.d -c ${source} -o ${arch}-${name}.bc
      DEPENDS ${source}
      DEPFILE ${arch}-${name}.d)
  endforeach()
  set(cpu CPURuntime Cores CPUFeatures Model ThreadPool)
  set(cuda CUDACall CUDAContext Model)
  foreach(target cpu cuda)
    list(TRANSFORM ${target} REPLACE ".+" "${arch}-\\0.bc" OUTPUT_VARIABLE parts)
    add_custom_command(OUTPUT ${arch}-${target}.bc
      COMMAND ${VITATTN_LLVM_LINK} ${parts} -o ${arch}-${target}.bc
      DEPENDS ${parts})
  endforeach()
endfunction()

vitattn_add_runtimes(x86_64 -march=x86-64)

# Not cached, so that configuring again finds headers installed since.
execute_process(
  COMMAND ${clang} --target=aarch64-linux-gnu -fsyntax-only
    ${CMAKE_CURRENT_SOURCE_DIR}/ThreadPool.cpp
  RESULT_VARIABLE lacks_aarch64_headers OUTPUT_QUIET ERROR_QUIET)
if(NOT lacks_aarch64_headers AND AArch64 IN_LIST LLVM_TARGETS_TO_BUILD)
  # Outlined atomics would be calls into libgcc.
  vitattn_add_runtimes(aarch64 -march=armv8-a -mno-outline-atomics)
else()
  message(STATUS "Building without --triple=aarch64-linux-gnu; see docs/cpus.md")
  add_custom_command(OUTPUT aarch64-cpu.bc aarch64-cuda.bc
    COMMAND ${CMAKE_COMMAND} -E rm -f aarch64-cpu.bc aarch64-cuda.bc
    COMMAND ${CMAKE_COMMAND} -E touch aarch64-cpu.bc aarch64-cuda.bc)
endif()

set(bitcode x86_64-cpu.bc x86_64-cuda.bc aarch64-cpu.bc aarch64-cuda.bc)
list(TRANSFORM bitcode PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_library(VitAttnRuntimeBitcode STATIC Bitcode.cpp ${bitcode})
set_source_files_properties(Bitcode.cpp PROPERTIES
  OBJECT_DEPENDS "${bitcode}"
  COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

# Never linked; it puts the runtimes under the project's warnings and linter.
add_library(VitAttnRuntime OBJECT
  CPUFeatures.cpp CPURuntime.cpp CUDACall.cpp CUDAContext.cpp Model.cpp)
