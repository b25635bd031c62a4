# Lays out the wheel's package: the extension, the tools in bin, and in lib the
# libraries that they need beyond the C and C++ runtimes.

install(TARGETS _runtime DESTINATION . COMPONENT python)

# Unlike RUNPATH, an RPATH also serves the libraries' own dependencies, and
# LD_LIBRARY_PATH cannot put another LLVM in front of it.
get_target_property(tools vitattn-tools MANUALLY_ADDED_DEPENDENCIES)
foreach(tool IN LISTS tools)
  target_link_options(${tool} PRIVATE LINKER:--disable-new-dtags)
endforeach()
set_target_properties(${tools} VitAttnEmulator PROPERTIES
  INSTALL_RPATH_USE_LINK_PATH OFF)
set_target_properties(${tools} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(VitAttnEmulator PROPERTIES INSTALL_RPATH $ORIGIN/../..)
target_link_options(VitAttnEmulator PRIVATE LINKER:--disable-new-dtags)

install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES "$<TARGET_FILE:vitattn-run>"
    RESOLVED_DEPENDENCIES_VAR libraries
    # One library may be found twice, by way of a link.
    CONFLICTING_DEPENDENCIES_PREFIX twice
    PRE_EXCLUDE_REGEXES "^ld-linux"
      "^lib(c|dl|gcc_s|m|pthread|rt|stdc[+][+])[.]so")
  foreach(name IN LISTS twice_FILENAMES)
    list(GET twice_${name} 0 library)
    list(APPEND libraries "${library}")
  endforeach()
  # A wheel cannot hold links, so each file takes the name that is asked for.
  foreach(library IN LISTS libraries)
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" file)
    file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib" RENAME ${name})
  endforeach()
]] COMPONENT python)
