set(Python_EXECUTABLE ${Python3_EXECUTABLE})
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED)

# Python's exceptions pass through nanobind as C++'s.
add_compile_options(-fexceptions -frtti)
nanobind_add_module(_runtime NB_SUPPRESS_WARNINGS
  runtime/Arrays.cpp
  runtime/Extension.cpp
  runtime/Library.cpp
  runtime/Signature.cpp
)
target_compile_definitions(_runtime PRIVATE VITATTN_VERSION="${PROJECT_VERSION}")
target_link_libraries(_runtime PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(SKBUILD)
  include(Wheel.cmake)
  return()
endif()

# Makes build/python a folder for PYTHONPATH, with links to the sources.
set(package ${PROJECT_BINARY_DIR}/python/vitattn)
set_target_properties(_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
add_custom_target(vitattn-python)
add_dependencies(vitattn-python _runtime vitattn-compile)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS vitattn/*)
list(FILTER sources EXCLUDE REGEX __pycache__$)
foreach(source IN LISTS sources CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
