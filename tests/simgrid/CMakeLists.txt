find_library(SIMGRID_LIBRARY simgrid)
find_path(SIMGRID_INCLUDE_DIR simgrid/s4u.hpp)
if(NOT SIMGRID_LIBRARY OR NOT SIMGRID_INCLUDE_DIR)
  message(WARNING "SimGrid was not found: flows are not checked against it")
  return()
endif()
if(SHARDLINE_SANITIZE)
  return() # SimGrid switches stacks behind the sanitizer's back
endif()

add_library(shardline_simgrid STATIC simgrid_flows.cpp ../support/dice.cpp ../support/fabrics.cpp)
target_include_directories(shardline_simgrid PUBLIC ..)
target_include_directories(shardline_simgrid SYSTEM PRIVATE "${SIMGRID_INCLUDE_DIR}")
target_link_libraries(shardline_simgrid PUBLIC shardline_engine PRIVATE "${SIMGRID_LIBRARY}")

add_executable(simgrid_agreement agreement.cpp)
target_link_libraries(simgrid_agreement PRIVATE shardline_simgrid)
add_test(NAME "flows finish when SimGrid says" COMMAND simgrid_agreement)

add_executable(shuffled_ring EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/shuffled_ring.cpp")
target_link_libraries(shuffled_ring PRIVATE shardline_simgrid)
