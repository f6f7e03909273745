# The microkernels live in binaries of their own, beside the main one, so that it loads neither CUDA nor BLAS.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

shardline_sources(harness_sources . EXCEPT cpu cuda kernels)
add_library(shardline_bench STATIC ${harness_sources})
target_link_libraries(shardline_bench PUBLIC shardline_formats)

add_subdirectory(kernels)
if(SHARDLINE_CUDA)
  add_subdirectory(cuda)
endif()

find_package(OpenBLAS CONFIG QUIET)
if(OpenBLAS_FOUND)
  add_subdirectory(cpu)
else()
  message(STATUS "OpenBLAS was not found: `validate kernels --backend cpu` will not be available")
endif()
