find_package(CUDAToolkit REQUIRED)

# The host's code stands apart, so that the tests can link the same objects to stand-ins.
shardline_sources(host_sources .)
list(REMOVE_ITEM host_sources cutensor_plan.cpp)
add_library(shardline_cuda_host OBJECT ${host_sources})
target_link_libraries(shardline_cuda_host PUBLIC shardline_bench shardline_contraction_layout)
target_include_directories(shardline_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(shardline_cuda_host PRIVATE SHARDLINE_VERSION_OF_NVCC="${CMAKE_CUDA_COMPILER_VERSION}")

add_executable(shardline-bench-cuda cutensor_plan.cpp support_kernels.cu)
# cuBLAS stays a shared library because it is hundreds of megabytes.
target_link_libraries(shardline-bench-cuda PRIVATE shardline_cuda_host shardline_cuda_kernels CUDA::cublas
                      CUDA::cudart_static)

find_path(CUTENSOR_INCLUDE_DIR cutensor.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUTENSOR_LIBRARY libcutensor.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR})
if(CUTENSOR_INCLUDE_DIR AND CUTENSOR_LIBRARY)
  target_include_directories(shardline-bench-cuda SYSTEM PRIVATE "${CUTENSOR_INCLUDE_DIR}")
  target_link_libraries(shardline-bench-cuda PRIVATE "${CUTENSOR_LIBRARY}")
  target_compile_definitions(shardline-bench-cuda PRIVATE SHARDLINE_CUTENSOR)
endif()
