find_package(CUDAToolkit REQUIRED)

shardline_sources(cuda_bench_sources .)
add_executable(shardline-bench-cuda ${cuda_bench_sources} support_kernels.cu)
# cuBLAS stays a shared library because it is hundreds of megabytes.
target_link_libraries(shardline-bench-cuda PRIVATE shardline_bench shardline_cuda_kernels CUDA::cublas
                      CUDA::cudart_static)
target_compile_definitions(shardline-bench-cuda PRIVATE SHARDLINE_VERSION_OF_NVCC="${CMAKE_CUDA_COMPILER_VERSION}")

find_path(CUTENSOR_INCLUDE_DIR cutensor.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUTENSOR_LIBRARY libcutensor.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR})
if(CUTENSOR_INCLUDE_DIR AND CUTENSOR_LIBRARY)
  target_include_directories(shardline-bench-cuda SYSTEM PRIVATE "${CUTENSOR_INCLUDE_DIR}")
  target_link_libraries(shardline-bench-cuda PRIVATE "${CUTENSOR_LIBRARY}")
  target_compile_definitions(shardline-bench-cuda PRIVATE SHARDLINE_CUTENSOR)
endif()
