# The compiled parts of the wheel: the module, the program, and what they load.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS python/core.cpp)
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(_core PRIVATE shardline::shardline)

set_target_properties(_core shardline PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS _core shardline DESTINATION shardline)
if(UCHARDET_LIBRARY)
  file(REAL_PATH "${UCHARDET_LIBRARY}" uchardet_file)
  install(FILES "${uchardet_file}" DESTINATION shardline RENAME libuchardet.so.0)
endif()
