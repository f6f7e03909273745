# Fails if PROGRAM loads a shared library other than the C and C++ runtimes.
execute_process(COMMAND "${CMAKE_COMMAND}" -E env LC_ALL=C "${READELF}" --dynamic "${PROGRAM}"
                OUTPUT_VARIABLE section COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\\(NEEDED\\)[^\n]*" needed "${section}")
if(NOT needed MATCHES "\\[libc\\." AND NOT section MATCHES "no dynamic section")
  message(FATAL_ERROR "Not even libc is among the entries that were read from:\n${section}")
endif()
list(FILTER needed EXCLUDE REGEX "\\[(lib(c|m|pthread|rt|dl|gcc_s|stdc\\+\\+|c\\+\\+|c\\+\\+abi|unwind)\\.|ld-linux)")
if(needed)
  message(FATAL_ERROR "${PROGRAM} needs more than the C and C++ runtimes: ${needed}")
endif()
