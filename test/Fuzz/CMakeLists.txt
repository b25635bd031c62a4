find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

add_custom_target(vitattn-fuzzers)

# vitattn_add_fuzzer(reader source...). Without the `sanitize` preset's
# coverage, the program only replays the files that it is given.
function(vitattn_add_fuzzer reader)
  set(name vitattn-${reader}-fuzzer)
  add_executable(${name} ${ARGN})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(vitattn-fuzzers ${name})
endfunction()

vitattn_add_fuzzer(npy NpyFuzzer.cpp)
vitattn_configure(vitattn-npy-fuzzer VitAttnDriver)

vitattn_add_fuzzer(onnx ONNXFuzzer.cpp ONNXMutator.cpp)
vitattn_configure(vitattn-onnx-fuzzer VitAttnImport onnx_proto)

vitattn_add_fuzzer(weights
  WeightsFuzzer.cpp ${PROJECT_SOURCE_DIR}/lib/Runtime/Model.cpp)
target_include_directories(vitattn-weights-fuzzer PRIVATE
  ${PROJECT_SOURCE_DIR}/lib)
