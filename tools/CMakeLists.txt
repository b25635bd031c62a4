add_subdirectory(emulator)

add_custom_target(vitattn-tools)

# vitattn_add_tool(name source...), with the sources in the folder `name`.
function(vitattn_add_tool name)
  list(TRANSFORM ARGN PREPEND ${name}/)
  add_executable(${name} ${name}/${name}.cpp ${ARGN})
  vitattn_configure(${name} VitAttnDriver)
  add_dependencies(vitattn-tools ${name})
  string(REPLACE vitattn- "" short_name ${name})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${short_name})
  install(TARGETS ${name} EXPORT vitattnTools COMPONENT tools)
endfunction()

vitattn_add_tool(vitattn-compile)
vitattn_add_tool(vitattn-import)
vitattn_add_tool(vitattn-lsp-server)
vitattn_add_tool(vitattn-opt)
vitattn_add_tool(vitattn-run Timing.cpp)
add_dependencies(vitattn-run VitAttnEmulator)
target_link_libraries(vitattn-run PUBLIC VitAttnThreadPool)

add_subdirectory(cmake)

option(VITATTN_PYTHON "Build the Python package's extension module" OFF)
if(VITATTN_PYTHON)
  add_subdirectory(python)
endif()
