# The host's part of the launchers, which the emulated tests use too.
add_library(shardline_contraction_layout STATIC contraction_layout.cpp)
target_include_directories(shardline_contraction_layout PUBLIC "${PROJECT_SOURCE_DIR}/src")

if(SHARDLINE_CUDA)
  add_library(shardline_cuda_kernels STATIC reduction.cu matvec.cu contraction.cu)
  target_link_libraries(shardline_cuda_kernels PUBLIC shardline_contraction_layout)
  # The PTX is kept for the test that reads it.
  target_compile_options(shardline_cuda_kernels PRIVATE
    --expt-relaxed-constexpr --keep "--keep-dir=${CMAKE_CURRENT_BINARY_DIR}")
endif()
