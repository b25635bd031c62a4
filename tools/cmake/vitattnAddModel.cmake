# vitattn_add_model(target MODEL file [NAME name] [OPTIONS flag...]
#                   [DEPENDS file...])
#
# Defines a static library that holds the compiled model and offers NAME.h.
# docs/installing.md describes the arguments.
function(vitattn_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "MODEL;NAME" "OPTIONS;DEPENDS")
  if(NOT DEFINED ARG_MODEL OR DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "expected vitattn_add_model(${target} MODEL file "
      "[NAME name] [OPTIONS flag...] [DEPENDS file...]), but got: ${ARGN}")
  endif()
  if(NOT DEFINED ARG_NAME)
    string(MAKE_C_IDENTIFIER "${target}" ARG_NAME)
  endif()
  get_filename_component(model "${ARG_MODEL}" ABSOLUTE)
  # PyTorch's exporter puts the weights here.
  if(EXISTS "${model}.data")
    list(APPEND ARG_DEPENDS "${model}.data")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.vitattn")
  set(stem "${folder}/${ARG_NAME}")
  set(outputs "${stem}.o" "${stem}.h")
  if("--external-weights" IN_LIST ARG_OPTIONS)
    list(APPEND outputs "${stem}.weights")
  endif()
  add_custom_command(OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND vitattn::compile "${model}" -o "${stem}.o" --name=${ARG_NAME}
      ${ARG_OPTIONS}
    DEPENDS vitattn::compile "${model}" ${ARG_DEPENDS}
    COMMENT "Compiling model ${ARG_MODEL}"
    VERBATIM)

  # With no source to tell from, CMake needs a language that is enabled.
  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()
  add_library(${target} STATIC ${outputs})
  set_target_properties(${target} PROPERTIES
    LINKER_LANGUAGE ${language}
    VITATTN_WEIGHTS "${stem}.weights")
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${target} INTERFACE m pthread)
endfunction()
