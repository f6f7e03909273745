find_package(doctest REQUIRED)
include(doctest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(shardline_tests ${test_sources})
target_include_directories(shardline_tests PRIVATE .)
target_link_libraries(shardline_tests PRIVATE shardline_formats doctest::doctest nlohmann_json::nlohmann_json)
target_compile_definitions(shardline_tests PRIVATE
  SHARDLINE_BINARY="$<TARGET_FILE:shardline>" SHARDLINE_ROOT="${PROJECT_SOURCE_DIR}"
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The code under test is optimised in its own libraries; optimising the tests would only slow the build.
target_compile_options(shardline_tests PRIVATE -O0)
add_dependencies(shardline_tests shardline)
doctest_discover_tests(shardline_tests)
