cmake_minimum_required(VERSION 3.22)
project(dialect LANGUAGES C CXX)
find_package(vitattn 0.1 REQUIRED COMPONENTS MLIR)

add_executable(fuse fuse.cpp)
target_link_libraries(fuse PRIVATE vitattn::Pipelines)
