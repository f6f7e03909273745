# What `cmake --install` copies. Nothing in it knows its own place, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(generated "${PROJECT_BINARY_DIR}/generated")

install(TARGETS shardline)
install(FILES README.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

# The program looks for these beside itself. They keep the path to a CUDA or a BLAS outside the system's folders.
foreach(backend cpu cuda)
  if(TARGET shardline-bench-${backend})
    set_target_properties(shardline-bench-${backend} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS shardline-bench-${backend} COMPONENT ${backend})
  endif()
endforeach()

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/shardline")
install(TARGETS shardline_library EXPORT shardline-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT shardline-targets NAMESPACE shardline:: DESTINATION "${package_folder}")
write_basic_package_version_file("${generated}/shardline-config-version.cmake" COMPATIBILITY SameMajorVersion)
install(FILES cmake/shardline-config.cmake "${generated}/shardline-config-version.cmake"
        DESTINATION "${package_folder}")

# Installs what `shardline ARGUMENT...` prints as the file `path` under share/.
function(shardline_install_output path)
  cmake_path(GET path PARENT_PATH folder)
  set(output "${generated}/share/${path}")
  file(MAKE_DIRECTORY "${generated}/share/${folder}")
  add_custom_command(OUTPUT "${output}" COMMAND shardline ${ARGN} > "${output}" DEPENDS shardline VERBATIM)
  target_sources(shardline_shared_files PRIVATE "${output}")
  install(FILES "${output}" DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}")
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_target(shardline_shared_files ALL)
  shardline_install_output(bash-completion/completions/shardline completion bash)
  # zsh looks in the first under /usr/local, and Debian's in the second under /usr.
  shardline_install_output(zsh/site-functions/_shardline completion zsh)
  shardline_install_output(zsh/vendor-completions/_shardline completion zsh)
  foreach(kind scenario sweep model cluster framework)
    shardline_install_output(shardline/${kind}.schema.json schema ${kind})
  endforeach()
endif()
