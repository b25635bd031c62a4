# The CMake package, and the archives that CPack makes of the installation.
include(CMakePackageConfigHelpers)
set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/vitattn)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)

# What another MLIR project can link: the dialects, passes and pipelines.
set(libraries CPUFormats Dialect Emitter ExecDialect ExecToCPU ExecToGPU
  ExecTransforms Machines Pipelines RuntimeBitcode ToExec Transforms)
foreach(name IN LISTS libraries)
  set_target_properties(VitAttn${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(VitAttn${name} INTERFACE cxx_std_20)
  # MLIR's own targets do not carry its headers.
  target_include_directories(VitAttn${name} INTERFACE
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(VitAttn${name} INTERFACE
    $<INSTALL_INTERFACE:vitattn::MLIRHeaders>)
  install(TARGETS VitAttn${name} EXPORT vitattnLibraries)
endforeach()
foreach(root ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  foreach(folder Conversion Dialect Pipelines)
    install(DIRECTORY ${root}/include/vitattn/${folder} OPTIONAL
      DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/vitattn
      FILES_MATCHING REGEX "\\.(h|h\\.inc|td)$")
  endforeach()
endforeach()

install(EXPORT vitattnLibraries NAMESPACE vitattn:: DESTINATION ${destination})
install(EXPORT vitattnTools NAMESPACE vitattn:: DESTINATION ${destination})
write_basic_package_version_file(vitattnConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
configure_file(vitattnConfig.cmake.in vitattnConfig.cmake @ONLY)
install(FILES vitattnAddModel.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/vitattnConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/vitattnConfigVersion.cmake
  DESTINATION ${destination})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT vitattn)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY
  "Ahead-of-time compiler for Vision Transformers")
set(CPACK_PACKAGE_DESCRIPTION
  "Compiles an ONNX or MLIR model to an object file and a C header.")
set(CPACK_PACKAGE_FILE_NAME
  vitattn-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# That search misses libLLVM, which it reaches through a link in llvm-dev.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libllvm${LLVM_VERSION_MAJOR})
# A .so is linked by the system's C compiler.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, graphviz, libmlir-22-dev")
include(CPack)
