cmake_minimum_required(VERSION 3.22)
project(models LANGUAGES C)
find_package(vitattn 0.1 REQUIRED)

vitattn_add_model(tutorial MODEL "the layer.mlir")
add_executable(demo tutorial.c)
target_link_libraries(demo PRIVATE tutorial)

vitattn_add_model(small-vit MODEL model.onnx NAME vit
  OPTIONS --dim=batch=7 --external-weights)
add_executable(vit vit.c)
target_link_libraries(vit PRIVATE small-vit)
target_compile_definitions(vit PRIVATE
  WEIGHTS="$<TARGET_PROPERTY:small-vit,VITATTN_WEIGHTS>")
