# What `cpack` makes: a tarball of everything, and Debian packages.
set(CPACK_GENERATOR TGZ)
find_program(SHARDLINE_SHLIBDEPS dpkg-shlibdeps)
if(SHARDLINE_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The shardline project" CACHE STRING "The maintainer that the packages name")
set(CPACK_PACKAGE_FILE_NAME "shardline-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)

# Each benchmark is a package of its own, so that the main one depends on the runtimes alone.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME shardline)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The program, its manual, shell completion, JSON schemas and the C++ library.")
foreach(backend cpu cuda)
  string(TOUPPER ${backend} component)
  set(CPACK_DEBIAN_${component}_PACKAGE_NAME shardline-bench-${backend})
  set(CPACK_DEBIAN_${component}_PACKAGE_DEPENDS "shardline (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_${component}_DESCRIPTION "The kernels that `shardline validate kernels --backend ${backend}` times.")
endforeach()

set(CPACK_SOURCE_GENERATOR "") # `git archive` does that, without the build folders
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
