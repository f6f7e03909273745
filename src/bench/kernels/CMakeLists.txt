# The host's part of the launchers, which the emulated tests use too.
add_library(shardline_contraction_layout STATIC contraction_layout.cpp contraction_tiling.cpp)
target_include_directories(shardline_contraction_layout PUBLIC "${PROJECT_SOURCE_DIR}/src")

if(SHARDLINE_CUDA)
  # The warpgroup instructions exist on one architecture, whichever others are asked for.
  add_library(shardline_hopper_kernels STATIC contraction_warpgroups.cu)
  set_target_properties(shardline_hopper_kernels PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_compile_options(shardline_hopper_kernels PRIVATE -Xcompiler=-Wno-psabi) # a note about GCC 4.6
  add_library(shardline_cuda_kernels STATIC reduction.cu matvec.cu contraction.cu contraction_tiles.cu)
  target_link_libraries(shardline_cuda_kernels PRIVATE shardline_hopper_kernels)
  foreach(target shardline_cuda_kernels shardline_hopper_kernels)
    target_link_libraries(${target} PUBLIC shardline_contraction_layout)
    # The PTX is kept for the test that reads it.
    target_compile_options(${target} PRIVATE --expt-relaxed-constexpr --keep "--keep-dir=${CMAKE_CURRENT_BINARY_DIR}")
  endforeach()
endif()
