if(NOT SHARDLINE_CUDA)
  return()
endif()

# The CUDA benchmark's own host objects, with the emulator for a GPU and stand-ins for NVIDIA's libraries.
shardline_sources(stand_in_sources .)
add_executable(bench_on_stand_ins ${stand_in_sources})
target_link_libraries(bench_on_stand_ins PRIVATE shardline_cuda_host shardline_emulated_kernels)
target_sources(bench_on_stand_ins PRIVATE "${PROJECT_SOURCE_DIR}/src/bench/cuda/cutensor_plan.cpp") # without cuTENSOR

# on_stand_ins(NAME FAULTS STATUS PATTERN...)
function(on_stand_ins name)
  add_test(NAME "the CUDA benchmark on stand-ins ${name}"
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run-quick-set" $<TARGET_FILE:bench_on_stand_ins> $<TARGET_FILE:shardline> ${ARGN})
endfunction()

on_stand_ins("gets every rung and baseline right" none 0
  "stand-in, 2 SMs, 2 GiB" "^([0-9]{3}) of \\1 results are right" "pins 64 GB/s" "wide_loads bf16.* x CUB"
  "tuned column-major bf16.* x cuBLAS gemv" "tensor_core bf16.* x permute.cuBLAS" "warpgroup bf16")
on_stand_ins("finds wrong libraries, and outlives one that fails" zeroed_output,dropped_term,unsupported_gemv 1
  "permute.cuBLAS bf16 bshd.*wrong result" "CUB fp32 1021.*wrong result" "not measured: cuBLAS gemv row-major bf16"
  "tuned row-major bf16 520x1032")
on_stand_ins("finds kernels that lose blocks" lost_blocks 1
  "wide_loads fp32 1000003.*wrong result" "tuned row-major bf16 520x1032.*wrong result" "warpgroup bf16.*wrong result")
on_stand_ins("keeps the cases before an illegal access" short_array 1
  "wide_loads fp32 1 " "not measured: .*fp32 1021: .*outside every array")
on_stand_ins("refuses an old GPU" old_gpu 3 "compute capability 7.0")
