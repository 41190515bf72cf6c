# Most of the time to compile or lint a file goes into the headers that it shares with its
# neighbours, so each folder is compiled as one unit.
function(rowjit_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    get_source_file_property(is_generated "${source}" GENERATED)
    if(NOT is_generated)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${name}")
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ROWJIT_UNITY_BUILD} UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()
