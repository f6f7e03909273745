shardline_sources(cpu_sources .)
list(FILTER cpu_sources EXCLUDE REGEX "^main\\.cpp$")
add_library(shardline_bench_cpu STATIC ${cpu_sources})
target_include_directories(shardline_bench_cpu SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(shardline_bench_cpu PUBLIC shardline_bench PRIVATE ${OpenBLAS_LIBRARIES} Threads::Threads)

add_executable(shardline-bench-cpu main.cpp)
target_link_libraries(shardline-bench-cpu PRIVATE shardline_bench_cpu)
