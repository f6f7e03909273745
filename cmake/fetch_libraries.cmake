# For pip: puts the libraries into the build folder, so that the machine needs a compiler alone.
include(CMakeDependentOption)
cmake_dependent_option(SHARDLINE_FETCH_LIBRARIES "Take the libraries from conda-forge, not from the system" ON
                       "SKBUILD" OFF)
if(NOT SHARDLINE_FETCH_LIBRARIES)
  return()
endif()

set(SHARDLINE_CONDA_CHANNEL conda-forge CACHE STRING "conda-forge, or the URL of a mirror of it")
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_LIST_DIR}/fetch_libraries.py"
                        "${SHARDLINE_CONDA_CHANNEL}" "${PROJECT_BINARY_DIR}/libraries" COMMAND_ERROR_IS_FATAL ANY)
list(PREPEND CMAKE_PREFIX_PATH "${PROJECT_BINARY_DIR}/libraries")
