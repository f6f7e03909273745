find_package(doctest REQUIRED)
include(doctest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
if(NOT TARGET shardline_bench_cpu)
  list(FILTER test_sources EXCLUDE REGEX "/bench/cpu_")
endif()
add_executable(shardline_tests ${test_sources})
target_include_directories(shardline_tests PRIVATE .)
target_link_libraries(shardline_tests PRIVATE shardline_formats doctest::doctest nlohmann_json::nlohmann_json)
target_compile_definitions(shardline_tests PRIVATE
  SHARDLINE_BINARY="$<TARGET_FILE:shardline>" SHARDLINE_ROOT="${PROJECT_SOURCE_DIR}"
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The code under test is optimised in its own libraries; optimising the tests would only slow the build.
target_compile_options(shardline_tests PRIVATE -O0)
add_dependencies(shardline_tests shardline)
target_link_libraries(shardline_tests PRIVATE shardline_bench)
target_sources(shardline_tests PRIVATE ../src/bench/cuda/reference.cpp) # it needs no CUDA
if(TARGET shardline_bench_cpu)
  target_link_libraries(shardline_tests PRIVATE shardline_bench_cpu)
  add_dependencies(shardline_tests shardline-bench-cpu)
endif()
doctest_discover_tests(shardline_tests)
