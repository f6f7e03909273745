find_package(doctest REQUIRED)
include(doctest)
find_path(VALIJSON_INCLUDE_DIR valijson/validator.hpp REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

# A folder with a CMakeLists.txt of its own builds what it needs itself. All else goes into shardline_tests.
file(GLOB_RECURSE own_builds CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CMakeLists.txt)
list(REMOVE_ITEM own_builds CMakeLists.txt)
list(TRANSFORM own_builds REPLACE "/CMakeLists\\.txt$" "")

shardline_sources(test_sources . EXCEPT ${own_builds})
if(NOT SHARDLINE_BENCH)
  list(FILTER test_sources EXCLUDE REGEX "^(bench/|validate/kernel_comparison)")
  list(FILTER own_builds EXCLUDE REGEX "^bench/")
elseif(NOT TARGET shardline_bench_cpu)
  list(FILTER test_sources EXCLUDE REGEX "^bench/cpu_")
endif()
add_executable(shardline_tests ${test_sources})
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # it configures doctest.h
target_include_directories(shardline_tests PRIVATE .)
target_link_libraries(shardline_tests PRIVATE shardline_cli shardline_refit shardline::shardline doctest::doctest
                      nlohmann_json::nlohmann_json)
target_include_directories(shardline_tests SYSTEM PRIVATE "${VALIJSON_INCLUDE_DIR}" "${PROTOZERO_INCLUDE_DIR}")
target_compile_definitions(shardline_tests PRIVATE
  SHARDLINE_BINARY="$<TARGET_FILE:shardline>" SHARDLINE_ROOT="${PROJECT_SOURCE_DIR}"
  SHARDLINE_VERSION="${PROJECT_VERSION}" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The code under test is optimised in its own libraries; optimising the tests would only slow the build.
target_compile_options(shardline_tests PRIVATE -O0)
add_dependencies(shardline_tests shardline)
if(SHARDLINE_BENCH)
  target_sources(shardline_tests PRIVATE ../src/bench/cuda/reference.cpp) # it needs no CUDA
  target_link_libraries(shardline_tests PRIVATE shardline_bench shardline_emulated_kernels)
endif()
if(TARGET shardline_bench_cpu)
  target_link_libraries(shardline_tests PRIVATE shardline_bench_cpu)
  add_dependencies(shardline_tests shardline-bench-cpu)
endif()
doctest_discover_tests(shardline_tests)

foreach(folder IN LISTS own_builds)
  add_subdirectory("${folder}")
endforeach()
