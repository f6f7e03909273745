if(SHARDLINE_SANITIZE)
  return() # such a build needs the sanitizers' runtimes, and is not for installing
endif()

add_test(NAME "the program needs only the C and C++ runtimes"
  COMMAND "${CMAKE_COMMAND}" "-DREADELF=${CMAKE_READELF}" "-DPROGRAM=$<TARGET_FILE:shardline>"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/check_needed.cmake")
