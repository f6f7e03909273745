# Most compile time goes to the standard headers, so each folder is one unit, as it is for the linter.
# -DCMAKE_UNITY_BUILD=OFF makes the first build slower and the rebuild of one file quicker.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# shardline_sources(RESULT FOLDER... [EXCEPT SUBFOLDER...])
# Sets RESULT to the C++ sources in and below the folders.
function(shardline_sources result)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXCEPT)
  list(TRANSFORM arg_UNPARSED_ARGUMENTS APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns})
  foreach(folder IN LISTS arg_EXCEPT)
    list(FILTER files EXCLUDE REGEX "^${folder}/")
  endforeach()
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in/${folder}" group)
    set_source_files_properties("${file}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Makes every target in and below `folder` join only the sources that shardline_sources grouped.
function(shardline_group_units folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  set_property(TARGET ${targets} PROPERTY UNITY_BUILD_MODE GROUP)
  get_directory_property(subfolders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    shardline_group_units("${subfolder}")
  endforeach()
endfunction()
cmake_language(DEFER CALL shardline_group_units "${PROJECT_SOURCE_DIR}")
