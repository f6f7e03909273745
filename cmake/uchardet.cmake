# Defines shardline_uchardet_object: all of uchardet as one object, so that neither the program nor our archive needs
# its library. Its inner symbols are made local, which also lets Debian's build, which is not position-independent,
# go into a shared library.
find_path(UCHARDET_INCLUDE_DIR uchardet/uchardet.h REQUIRED)
if(SHARDLINE_FETCH_LIBRARIES)
  find_library(UCHARDET_LIBRARY libuchardet.so.0 REQUIRED) # conda-forge has no archive, so the wheel carries this
  return()
endif()
find_library(UCHARDET_ARCHIVE libuchardet.a REQUIRED)
find_program(SHARDLINE_GNU_LD NAMES "$ENV{LD}" ld.bfd ld REQUIRED) # with clang CMake picks lld, which lacks a flag below
set(shardline_uchardet_object "${PROJECT_BINARY_DIR}/generated/uchardet.o")
find_program(SHARDLINE_GNU_LD NAMES ld.bfd ld REQUIRED) # lld, which CMake takes with clang, lacks the option below
add_custom_command(OUTPUT "${shardline_uchardet_object}"
  COMMAND "${SHARDLINE_GNU_LD}" -r --force-group-allocation --whole-archive "${UCHARDET_ARCHIVE}"
          -o "${shardline_uchardet_object}"
  COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=uchardet_*" "${shardline_uchardet_object}"
  DEPENDS "${UCHARDET_ARCHIVE}" VERBATIM)
