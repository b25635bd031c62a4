cmake_minimum_required(VERSION 3.22)
project(vitattn VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_package(MLIR REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "vitattn needs LLVM and MLIR 22, but found "
    "${LLVM_PACKAGE_VERSION}; set MLIR_DIR to <prefix>/lib/cmake/mlir")
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(GNUInstallDirs)

include_directories(include)
include_directories(SYSTEM
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
# libstdc++ 12's own stable_sort uses a function that it deprecates.
add_compile_options(-Wall -Wextra -Wno-unused-parameter
  -Wno-deprecated-declarations -fno-exceptions)
if(NOT LLVM_ENABLE_RTTI)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()

# MLIR's headers take far longer to parse than any file here.
add_library(VitAttnPCH OBJECT lib/Precompiled.cpp)
target_precompile_headers(VitAttnPCH PRIVATE lib/Precompiled.h)

# Gives `target` the generated headers, the precompiled header and MLIR.
function(vitattn_configure target)
  add_dependencies(${target} VitAttnIncGen)
  target_precompile_headers(${target} REUSE_FROM VitAttnPCH)
  target_link_libraries(${target} PUBLIC ${ARGN} MLIR LLVM)
endfunction()

# vitattn_add_library(name source... [LINK library...])
function(vitattn_add_library name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  vitattn_configure(${name} ${ARG_LINK})
endfunction()

add_subdirectory(include/vitattn)
add_subdirectory(lib)
add_subdirectory(tools)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(test)
endif()
