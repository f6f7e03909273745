if(SHARDLINE_SANITIZE)
  return() # such a build needs the sanitizers' runtimes, and is not for installing
endif()

add_test(NAME "the program needs only the C and C++ runtimes"
  COMMAND "${CMAKE_COMMAND}" "-DREADELF=${CMAKE_READELF}" "-DPROGRAM=$<TARGET_FILE:shardline>"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/check_needed.cmake")

add_test(NAME "an installed tree can be moved, run and linked against"
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_install" "${PROJECT_BINARY_DIR}" tree)
set_tests_properties("an installed tree can be moved, run and linked against" PROPERTIES
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")

find_program(SHARDLINE_ZSH zsh)
foreach(setup bash zsh zsh-fpath)
  set(name "Tab completes in ${setup}")
  add_test(NAME "${name}"
    COMMAND "${SHARDLINE_ZSH}" -f "${CMAKE_CURRENT_SOURCE_DIR}/check_completion.zsh" "$<TARGET_FILE:shardline>" ${setup})
  set_tests_properties("${name}" PROPERTIES TIMEOUT 300) # a broken script leaves the shell waiting
  if(NOT SHARDLINE_ZSH)
    set_tests_properties("${name}" PROPERTIES DISABLED ON) # zsh provides the terminal for bash too
  endif()
endforeach()
